variable "nodes" {
  description = "The nodes that run the VMs. The first also holds the template and the database."
  type        = list(string)
}

variable "storage" {
  description = "A storage that all the nodes share, with the content types images, import and snippets."
  type        = string
}

variable "ssh_public_key" {
  description = "The key with which the user admin logs in to the VMs."
  type        = string
}

variable "name" {
  description = "The name of the pool, and the start of every other name."
  type        = string
  default     = "shop"
}

variable "image_url" {
  description = "A cloud image in qcow2 format."
  type        = string
  default     = "https://cloud.debian.org/images/cloud/trixie/latest/debian-13-genericcloud-amd64.qcow2"
}

variable "bridge" {
  description = "A bridge to a network with DHCP."
  type        = string
  default     = "vmbr0"
}

variable "web_count" {
  description = "How many web servers there are."
  type        = number
  default     = 2
}

variable "admin_networks" {
  description = "The networks from which SSH is allowed."
  type        = set(string)
  default     = ["10.0.0.0/8", "192.168.0.0/16"]
}

variable "data_size" {
  description = "The size of the database's disk, in GiB."
  type        = number
  default     = 20
}

variable "ssh_addresses" {
  description = "Where nodes serve SSH, if not on port 22 of the address that the cluster reports."
  type        = map(object({ address = string, port = optional(number, 22) }))
  default     = {}
}
