# Written by `drover render terraform`.

terraform {
  required_providers {
    google = {
      source  = "registry.terraform.io/hashicorp/google"
      version = ">= 7.33"
    }
  }
}

resource "google_compute_instance_template" "shop_api_on_demand" {
  project      = "demo-project"
  name_prefix  = "shop-api-on-demand-"
  machine_type = "n4-standard-2"

  disk {
    boot                   = true
    source_image           = "projects/debian-cloud/global/images/family/debian-12"
    disk_type              = "hyperdisk-balanced"
    disk_size_gb           = 40
    provisioned_iops       = 3000
    provisioned_throughput = 140
    auto_delete            = true
  }

  network_interface {
    network = "projects/demo-project/global/networks/default"
  }

  scheduling {
    provisioning_model  = "STANDARD"
    preemptible         = false
    automatic_restart   = true
    on_host_maintenance = "MIGRATE"
  }

  reservation_affinity {
    type = "NO_RESERVATION"
  }

  lifecycle {
    # A template cannot change, nor go while a group uses it.
    create_before_destroy = true
  }
}

resource "google_compute_instance_group_manager" "shop_api_0_us_west1_a" {
  project            = "demo-project"
  zone               = "us-west1-a"
  name               = "shop-api-0-us-west1-a"
  base_instance_name = "shop-api-0-us-west1-a"
  target_size        = 1

  version {
    instance_template = google_compute_instance_template.shop_api_on_demand.self_link_unique
  }

  # A new template is for new machines; running ones stay until you roll them.
  update_policy {
    type                  = "OPPORTUNISTIC"
    minimal_action        = "REPLACE"
    max_surge_fixed       = 0
    max_unavailable_fixed = 1
  }
}

resource "google_compute_instance_template" "shop_api" {
  project      = "demo-project"
  name_prefix  = "shop-api-"
  machine_type = "n4-standard-2"

  disk {
    boot                   = true
    source_image           = "projects/debian-cloud/global/images/family/debian-12"
    disk_type              = "hyperdisk-balanced"
    disk_size_gb           = 40
    provisioned_iops       = 3000
    provisioned_throughput = 140
    auto_delete            = true
  }

  network_interface {
    network = "projects/demo-project/global/networks/default"
  }

  scheduling {
    provisioning_model          = "SPOT"
    preemptible                 = true
    automatic_restart           = false
    on_host_maintenance         = "TERMINATE"
    instance_termination_action = "STOP"
  }

  reservation_affinity {
    type = "NO_RESERVATION"
  }

  lifecycle {
    # A template cannot change, nor go while a group uses it.
    create_before_destroy = true
  }
}

resource "google_compute_instance_group_manager" "shop_api_1_us_west1_b" {
  project            = "demo-project"
  zone               = "us-west1-b"
  name               = "shop-api-1-us-west1-b"
  base_instance_name = "shop-api-1-us-west1-b"
  target_size        = 1

  version {
    instance_template = google_compute_instance_template.shop_api.self_link_unique
  }

  # A new template is for new machines; running ones stay until you roll them.
  update_policy {
    type                  = "OPPORTUNISTIC"
    minimal_action        = "REPLACE"
    max_surge_fixed       = 0
    max_unavailable_fixed = 1
  }
}

resource "google_compute_instance_template" "shop_batch" {
  project      = "demo-project"
  name_prefix  = "shop-batch-"
  machine_type = "c3-standard-4"

  metadata = {
    kube-env = <<-EOT
      AUTOSCALER_ENV_VARS: node_labels=drover/group=batch
    EOT
  }

  disk {
    boot         = true
    source_image = "projects/debian-cloud/global/images/family/debian-12"
    disk_type    = "pd-balanced"
    auto_delete  = true
  }

  network_interface {
    network = "projects/demo-project/global/networks/default"
  }

  scheduling {
    provisioning_model          = "SPOT"
    preemptible                 = true
    automatic_restart           = false
    on_host_maintenance         = "TERMINATE"
    instance_termination_action = "STOP"
  }

  lifecycle {
    # A template cannot change, nor go while a group uses it.
    create_before_destroy = true
  }
}

# No target_size: the autoscaler owns the size.
resource "google_compute_region_instance_group_manager" "shop_batch" {
  project                          = "demo-project"
  region                           = "us-west1"
  name                             = "shop-batch"
  base_instance_name               = "shop-batch"
  target_pools                     = ["projects/demo-project/regions/us-west1/targetPools/front"]
  distribution_policy_zones        = ["us-west1-a", "us-west1-b"]
  distribution_policy_target_shape = "ANY"

  version {
    instance_template = google_compute_instance_template.shop_batch.self_link_unique
  }

  instance_flexibility_policy {
    instance_selections {
      name          = "spot"
      rank          = 1
      machine_types = ["c3-standard-4", "c3d-standard-4"]
    }
  }

  named_port {
    name = "https"
    port = 443
  }

  named_port {
    name = "http"
    port = 80
  }

  auto_healing_policies {
    health_check      = "projects/demo-project/global/healthChecks/alive"
    initial_delay_sec = 90
  }

  # A new template is for new machines; running ones stay until you roll them.
  update_policy {
    type                         = "OPPORTUNISTIC"
    minimal_action               = "REPLACE"
    max_surge_fixed              = 2
    max_unavailable_fixed        = 2
    instance_redistribution_type = "NONE"
  }
}

resource "google_compute_region_autoscaler" "shop_batch" {
  project = "demo-project"
  region  = "us-west1"
  name    = "shop-batch"
  target  = google_compute_region_instance_group_manager.shop_batch.id

  autoscaling_policy {
    min_replicas    = 2
    max_replicas    = 12
    cooldown_period = 120
    mode            = "ONLY_SCALE_OUT"

    cpu_utilization {
      target = 0.75
    }
  }
}

resource "google_compute_instance_template" "shop_door" {
  project      = "demo-project"
  name_prefix  = "shop-door-"
  machine_type = "n1-standard-4"

  disk {
    boot         = true
    source_image = "projects/debian-cloud/global/images/family/debian-12"
    auto_delete  = true
  }

  network_interface {
    network = "projects/demo-project/global/networks/edge"

    access_config {
    }
  }

  scheduling {
    preemptible         = true
    automatic_restart   = false
    on_host_maintenance = "TERMINATE"
  }

  shielded_instance_config {
    enable_secure_boot          = false
    enable_vtpm                 = false
    enable_integrity_monitoring = false
  }

  lifecycle {
    # A template cannot change, nor go while a group uses it.
    create_before_destroy = true
  }
}

resource "google_compute_region_instance_group_manager" "shop_door" {
  project                          = "demo-project"
  region                           = "us-west1"
  name                             = "shop-door"
  base_instance_name               = "shop-door"
  distribution_policy_zones        = ["us-west1-a", "us-west1-b"]
  distribution_policy_target_shape = "EVEN"
  target_size                      = 2

  version {
    instance_template = google_compute_instance_template.shop_door.self_link_unique
  }

  # A new template is for new machines; running ones stay until you roll them.
  update_policy {
    type                         = "OPPORTUNISTIC"
    minimal_action               = "REPLACE"
    max_surge_fixed              = 2
    max_unavailable_fixed        = 0
    instance_redistribution_type = "PROACTIVE"
  }
}

resource "google_compute_instance_template" "shop_manual" {
  project              = "demo-project"
  name_prefix          = "shop-manual-"
  machine_type         = "n1-standard-4"
  instance_description = "Made by hand"

  metadata = {
    enable-oslogin = "TRUE"
    kube-env       = <<-EOT
      AUTOSCALER_ENV_VARS: node_labels=drover/group=manual
    EOT
  }

  disk {
    boot              = true
    source_image      = "projects/demo-project/global/images/golden-v3"
    guest_os_features = ["GVNIC"]
    auto_delete       = true
  }

  disk {
    device_name  = "data"
    disk_type    = "pd-ssd"
    disk_size_gb = 200

    labels = {
      holds = "data"
    }

    auto_delete = false
  }

  network_interface {
    subnetwork = "projects/demo-project/regions/us-west1/subnetworks/main"
    nic_type   = "GVNIC"

    alias_ip_range {
      ip_cidr_range         = "/24"
      subnetwork_range_name = "pods"
    }
  }

  scheduling {
    provisioning_model  = "STANDARD"
    preemptible         = false
    automatic_restart   = false
    on_host_maintenance = "MIGRATE"

    local_ssd_recovery_timeout {
      seconds = 3600
    }
  }

  advanced_machine_features {
    threads_per_core = 1
  }

  lifecycle {
    # A template cannot change, nor go while a group uses it.
    create_before_destroy = true
  }
}

resource "google_compute_instance_group_manager" "shop_manual_us_west1_b" {
  project            = "demo-project"
  zone               = "us-west1-b"
  name               = "shop-manual-us-west1-b"
  base_instance_name = "shop-manual-us-west1-b"
  target_size        = 1

  version {
    instance_template = google_compute_instance_template.shop_manual.self_link_unique
  }

  # A new template is for new machines; running ones stay until you roll them.
  update_policy {
    type                  = "OPPORTUNISTIC"
    minimal_action        = "REPLACE"
    max_surge_fixed       = 1
    max_unavailable_fixed = 0
  }

  lifecycle {
    # Only the first size is Terraform's.
    ignore_changes = [target_size]
  }
}

resource "google_compute_autoscaler" "shop_manual_us_west1_b" {
  project = "demo-project"
  zone    = "us-west1-b"
  name    = "shop-manual-us-west1-b"
  target  = google_compute_instance_group_manager.shop_manual_us_west1_b.id

  autoscaling_policy {
    min_replicas    = 1
    max_replicas    = 5
    cooldown_period = 60
    mode            = "OFF"

    cpu_utilization {
      target = 0.6
    }
  }
}

resource "google_compute_instance_template" "shop_nodes" {
  project          = "demo-project"
  name_prefix      = "shop-nodes-"
  machine_type     = "n1-standard-4"
  min_cpu_platform = "Intel Skylake"
  can_ip_forward   = true
  tags             = ["ssh", "web"]

  labels = {
    "for"    = "日本"
    "équipe" = "données"
  }

  metadata = {
    boot     = <<-EOT_
      #!/bin/sh
      echo "$${HOME}" '%%{ if x }' $$${twice} \n é 日本 🐑
      	kubelet --node-labels=drover/group=nodes,team=ml --register-with-taints=gpu=true:NoSchedule

      cat <<EOT
      EOT
    EOT_
    empty    = ""
    indented = "  both\n  lines\n"
    kube-env = <<-EOT
      AUTOSCALER_ENV_VARS: node_labels=drover/group=nodes,team=ml;node_taints=gpu=true:NoSchedule
    EOT
    windows  = "say \"hi\"\r\n$${var.x} %%{y}\\"
  }

  disk {
    boot         = true
    source_image = "projects/debian-cloud/global/images/family/debian-12"
    auto_delete  = true

    disk_encryption_key {
      kms_key_self_link = "projects/demo-project/locations/us-west1/keyRings/main/cryptoKeys/disks"
    }
  }

  disk {
    type         = "SCRATCH"
    disk_type    = "local-ssd"
    disk_size_gb = 375
    interface    = "NVME"
    auto_delete  = true
  }

  disk {
    type         = "SCRATCH"
    disk_type    = "local-ssd"
    disk_size_gb = 375
    interface    = "NVME"
    auto_delete  = true
  }

  network_interface {
    subnetwork = "projects/demo-project/regions/us-west1/subnetworks/main"
  }

  network_interface {
    network    = "projects/demo-project/global/networks/transit"
    subnetwork = "projects/demo-project/regions/us-west1/subnetworks/transit"
  }

  scheduling {
    provisioning_model  = "STANDARD"
    preemptible         = false
    automatic_restart   = true
    on_host_maintenance = "TERMINATE"
  }

  service_account {
    email = "nodes@demo-project.iam.gserviceaccount.com"

    scopes = [
      "https://www.googleapis.com/auth/devstorage.read_only",
      "https://www.googleapis.com/auth/logging.write",
    ]
  }

  guest_accelerator {
    type  = "nvidia-tesla-t4"
    count = 1
  }

  shielded_instance_config {
    enable_secure_boot          = true
    enable_vtpm                 = true
    enable_integrity_monitoring = false
  }

  reservation_affinity {
    type = "SPECIFIC_RESERVATION"

    specific_reservation {
      key    = "compute.googleapis.com/reservation-name"
      values = ["gpus"]
    }
  }

  lifecycle {
    # A template cannot change, nor go while a group uses it.
    create_before_destroy = true
  }
}

resource "google_compute_instance_group_manager" "shop_nodes_us_west1_a" {
  project            = "demo-project"
  zone               = "us-west1-a"
  name               = "shop-nodes-us-west1-a"
  base_instance_name = "shop-nodes-us-west1-a"
  target_size        = 1

  version {
    instance_template = google_compute_instance_template.shop_nodes.self_link_unique
  }

  # A new template is for new machines; running ones stay until you roll them.
  update_policy {
    type                  = "OPPORTUNISTIC"
    minimal_action        = "REPLACE"
    max_surge_fixed       = 1
    max_unavailable_fixed = 0
  }

  lifecycle {
    # Only the first size is Terraform's.
    ignore_changes = [target_size]
  }
}

# No target_size: it starts empty, and whatever scales it owns the size.
resource "google_compute_instance_group_manager" "shop_nodes_us_west1_b" {
  project            = "demo-project"
  zone               = "us-west1-b"
  name               = "shop-nodes-us-west1-b"
  base_instance_name = "shop-nodes-us-west1-b"

  version {
    instance_template = google_compute_instance_template.shop_nodes.self_link_unique
  }

  # A new template is for new machines; running ones stay until you roll them.
  update_policy {
    type                  = "OPPORTUNISTIC"
    minimal_action        = "REPLACE"
    max_surge_fixed       = 1
    max_unavailable_fixed = 0
  }
}

resource "google_compute_instance_template" "shop_spare" {
  project      = "demo-project"
  name_prefix  = "shop-spare-"
  machine_type = "n1-standard-4"

  disk {
    boot         = true
    source_image = "projects/debian-cloud/global/images/family/debian-12"
    auto_delete  = true
  }

  network_interface {
    network = "projects/demo-project/global/networks/default"
  }

  scheduling {
    provisioning_model  = "STANDARD"
    preemptible         = false
    automatic_restart   = true
    on_host_maintenance = "MIGRATE"
  }

  lifecycle {
    # A template cannot change, nor go while a group uses it.
    create_before_destroy = true
  }
}

resource "google_compute_region_instance_group_manager" "shop_spare" {
  project                          = "demo-project"
  region                           = "us-west1"
  name                             = "shop-spare"
  base_instance_name               = "shop-spare"
  distribution_policy_zones        = ["us-west1-a", "us-west1-b"]
  distribution_policy_target_shape = "BALANCED"
  target_size                      = 1

  version {
    instance_template = google_compute_instance_template.shop_spare.self_link_unique
  }

  # A new template is for new machines; running ones stay until you roll them.
  update_policy {
    type                         = "OPPORTUNISTIC"
    minimal_action               = "REPLACE"
    max_surge_fixed              = 2
    max_unavailable_fixed        = 0
    instance_redistribution_type = "NONE"
  }
}

# Warning: drover.yaml:10:10: Terraform does not pin an image family: each new machine boots the newest image of projects/debian-cloud/global/images/family/debian-12
# Warning: drover.yaml:25:44: rollout.maxUnavailable is raised to 2, the least that a MIG over 2 zones takes
# Warning: drover.yaml:25:56: rollout.timeout is left out: the module does not wait for a MIG's machines
# Warning: drover.yaml:28:26: gce.repairChangesZone, which is on by default for regional MIGs, is left out: the google provider has it only from 7.40
# Warning: drover.yaml:49:9: raw.privateIpv6GoogleAccess is left out: it has no place in the rendered google_compute_instance_template
# Warning: drover.yaml:65:5: a MIG without an autoscaler has nowhere to keep its bounds; `drover render autoscaler` writes them for cluster-autoscaler
