# Written by `drover render terraform`.

terraform {
  required_providers {
    google = {
      source  = "registry.terraform.io/hashicorp/google"
      version = ">= 7.33"
    }
  }
}

resource "google_container_node_pool" "shop_apps" {
  project            = "demo-project"
  location           = "us-west1"
  cluster            = "main"
  name               = "apps"
  node_locations     = ["us-west1-a", "us-west1-b"]
  initial_node_count = 2
  max_pods_per_node  = 32

  autoscaling {
    total_min_node_count = 3
    total_max_node_count = 12
    location_policy      = "BALANCED"
  }

  management {
    auto_repair  = false
    auto_upgrade = false
  }

  upgrade_settings {
    strategy        = "SURGE"
    max_surge       = 2
    max_unavailable = 1
  }

  node_drain_config {
    respect_pdb_during_node_pool_deletion = true
  }

  node_config {
    machine_type      = "n1-standard-4"
    min_cpu_platform  = "Intel Skylake"
    spot              = true
    image_type        = "UBUNTU_CONTAINERD"
    boot_disk_kms_key = "projects/demo-project/locations/us-west1/keyRings/main/cryptoKeys/disks"
    local_ssd_count   = 1
    service_account   = "nodes@demo-project.iam.gserviceaccount.com"

    oauth_scopes = [
      "https://www.googleapis.com/auth/devstorage.read_only",
      "https://www.googleapis.com/auth/logging.write",
    ]

    tags = ["ssh", "web"]

    labels = {
      "drover/group"     = "apps"
      "example.com/tier" = "1"
      team               = "ml"
    }

    resource_labels = {
      "équipe" = "données"
    }

    metadata = {
      disable-legacy-endpoints = "true"
      motd                     = <<-EOT
        é 日本 🐑
        $${HOME}
      EOT
      windows                  = "say \"hi\"\r\n$${var.x} %%{y}\\"
    }

    taint {
      key    = "dedicated"
      effect = "NO_EXECUTE"
      value  = ""
    }

    taint {
      key    = "spot"
      value  = "true"
      effect = "NO_SCHEDULE"
    }

    guest_accelerator {
      type  = "nvidia-tesla-t4"
      count = 1
    }

    shielded_instance_config {
      enable_secure_boot          = false
      enable_integrity_monitoring = false
    }

    workload_metadata_config {
      mode = "GCE_METADATA"
    }
  }

  timeouts {
    create = "1h0m0s"
    update = "1h0m0s"
  }

  lifecycle {
    # GKE's autoscaler owns the size, and another initial size would replace the pool.
    ignore_changes = [initial_node_count]
  }
}

resource "google_container_node_pool" "shop_guests_us_west1_a" {
  project            = "demo-project"
  location           = "us-west1"
  cluster            = "main"
  name               = "guests-us-west1-a"
  node_locations     = ["us-west1-a"]
  initial_node_count = 0

  # GKE's own pods need an ordinary pool before there can be a sandboxed one.
  depends_on = [google_container_node_pool.shop_apps]

  autoscaling {
    min_node_count = 0
    max_node_count = 3
  }

  management {
    auto_repair  = true
    auto_upgrade = true
  }

  upgrade_settings {
    strategy        = "SURGE"
    max_surge       = 1
    max_unavailable = 0
  }

  node_config {
    machine_type    = "n1-standard-4"
    preemptible     = true
    service_account = "default"
    oauth_scopes    = ["https://www.googleapis.com/auth/cloud-platform"]

    labels = {
      "drover/group" = "guests"
    }

    metadata = {
      disable-legacy-endpoints = "true"
    }

    sandbox_config {
      type = "GVISOR"
    }

    shielded_instance_config {
      enable_secure_boot          = true
      enable_integrity_monitoring = true
    }

    workload_metadata_config {
      mode = "GKE_METADATA"
    }
  }

  lifecycle {
    # GKE's autoscaler owns the size, and another initial size would replace the pool.
    ignore_changes = [initial_node_count]
  }
}

resource "google_container_node_pool" "shop_guests_us_west1_b" {
  project            = "demo-project"
  location           = "us-west1"
  cluster            = "main"
  name               = "guests-us-west1-b"
  node_locations     = ["us-west1-b"]
  initial_node_count = 0

  # GKE's own pods need an ordinary pool before there can be a sandboxed one.
  depends_on = [google_container_node_pool.shop_apps]

  autoscaling {
    min_node_count = 0
    max_node_count = 3
  }

  management {
    auto_repair  = true
    auto_upgrade = true
  }

  upgrade_settings {
    strategy        = "SURGE"
    max_surge       = 1
    max_unavailable = 0
  }

  node_config {
    machine_type    = "n1-standard-4"
    preemptible     = true
    service_account = "default"
    oauth_scopes    = ["https://www.googleapis.com/auth/cloud-platform"]

    labels = {
      "drover/group" = "guests"
    }

    metadata = {
      disable-legacy-endpoints = "true"
    }

    sandbox_config {
      type = "GVISOR"
    }

    shielded_instance_config {
      enable_secure_boot          = true
      enable_integrity_monitoring = true
    }

    workload_metadata_config {
      mode = "GKE_METADATA"
    }
  }

  lifecycle {
    # GKE's autoscaler owns the size, and another initial size would replace the pool.
    ignore_changes = [initial_node_count]
  }
}

resource "google_container_node_pool" "shop_system" {
  project        = "demo-project"
  location       = "us-west1"
  cluster        = "main"
  name           = "system"
  node_locations = ["us-west1-a", "us-west1-b"]
  node_count     = 1

  management {
    auto_repair  = true
    auto_upgrade = true
  }

  upgrade_settings {
    strategy = "BLUE_GREEN"

    blue_green_settings {
      node_pool_soak_duration = "600s"

      standard_rollout_policy {
        batch_percentage = 0.5
      }
    }
  }

  network_config {
    enable_private_nodes = true
  }

  node_config {
    machine_type    = "n4-standard-4"
    disk_type       = "hyperdisk-balanced"
    disk_size_gb    = 50
    service_account = "default"
    oauth_scopes    = ["https://www.googleapis.com/auth/cloud-platform"]

    labels = {
      "drover/group" = "system"
    }

    metadata = {
      disable-legacy-endpoints = "true"
    }

    boot_disk {
      provisioned_iops       = 3000
      provisioned_throughput = 140
    }

    reservation_affinity {
      consume_reservation_type = "SPECIFIC_RESERVATION"
      key                      = "compute.googleapis.com/reservation-name"
      values                   = ["steady"]
    }

    shielded_instance_config {
      enable_secure_boot          = true
      enable_integrity_monitoring = true
    }

    workload_metadata_config {
      mode = "GKE_METADATA"
    }

    advanced_machine_features {
      enable_nested_virtualization = true
      threads_per_core             = 0
    }

    gvnic {
      enabled = true
    }

    kubelet_config {
      cpu_manager_policy                     = "static"
      pod_pids_limit                         = 4096
      insecure_kubelet_readonly_port_enabled = "FALSE"
    }

    linux_node_config {
      sysctls = {
        "net.core.somaxconn" = "4096"
      }
    }
  }
}

# Warning: drover.yaml:52:11: raw.config.consolidationDelay is left out: it has no place in the rendered google_container_node_pool
