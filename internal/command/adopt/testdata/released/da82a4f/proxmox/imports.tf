import {
  to = proxmox_virtual_environment_vm.web_1_100
  id = "100"
}

import {
  to = proxmox_virtual_environment_container.a
  id = "101"
}

import {
  to = proxmox_virtual_environment_container.ct102
  id = "102"
}

import {
  to = proxmox_virtual_environment_vm.vm_103
  id = "103"
}

import {
  to = proxmox_virtual_environment_vm.web_104
  id = "104"
}

import {
  to = proxmox_virtual_environment_vm.a_105
  id = "105"
}

import {
  to = proxmox_virtual_environment_vm.vm_106
  id = "106"
}

import {
  to = proxmox_virtual_environment_container.web_100_107
  id = "107"
}

import {
  to = proxmox_virtual_environment_container.web_100_108
  id = "108"
}

import {
  to = proxmox_virtual_environment_vm.a_109
  id = "109"
}

import {
  to = proxmox_virtual_environment_container.web_1
  id = "110"
}

import {
  to = proxmox_virtual_environment_vm.web_1_111
  id = "111"
}

import {
  to = proxmox_virtual_environment_vm.vm_112
  id = "112"
}

import {
  to = proxmox_virtual_environment_vm.web_113
  id = "113"
}

import {
  to = proxmox_virtual_environment_container.ct_3proxy
  id = "114"
}

import {
  to = proxmox_virtual_environment_vm.web_115
  id = "115"
}

import {
  to = proxmox_virtual_environment_vm.a_116
  id = "116"
}

import {
  to = proxmox_virtual_environment_vm.web_100
  id = "117"
}

import {
  to = proxmox_virtual_environment_vm.vm_118
  id = "118"
}

import {
  to = proxmox_virtual_environment_vm.web_119
  id = "119"
}
