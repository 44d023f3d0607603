terraform {
  required_providers {
    opennebula = {
      source = "fixpoint.invalid/fixpoint/opennebula"
    }
  }
}

# The endpoint and the credentials come from the environment.
provider "opennebula" {}
