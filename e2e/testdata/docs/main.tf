terraform {
  required_providers {
    google = { source = "registry.terraform.io/hashicorp/google" }
  }
}

resource "google_compute_instance_template" "web" {
  project      = "my-project"
  name         = "web"
  machine_type = "e2-small"
  disk { source_image = "projects/debian-cloud/global/images/family/debian-12" }
  network_interface { network = "default" }
}

resource "google_compute_instance_group_manager" "web" {
  project            = "my-project"
  zone               = "us-west1-b"
  name               = "web"
  base_instance_name = "web"
  target_size        = 3
  version { instance_template = google_compute_instance_template.web.id }
}

resource "google_compute_autoscaler" "web" {
  project = "my-project"
  zone    = "us-west1-b"
  name    = "web"
  target  = google_compute_instance_group_manager.web.id
  autoscaling_policy {
    min_replicas = 3
    max_replicas = 20
  }
}
