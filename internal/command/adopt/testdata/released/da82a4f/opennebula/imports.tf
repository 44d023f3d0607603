import {
  to = opennebula_virtual_machine.db_1_0
  id = "0"
}

import {
  to = opennebula_virtual_machine.vm_1
  id = "1"
}

import {
  to = opennebula_virtual_machine.web_2
  id = "2"
}

import {
  to = opennebula_virtual_machine.vm_3
  id = "3"
}

import {
  to = opennebula_virtual_machine.web_3_4
  id = "4"
}

import {
  to = opennebula_virtual_machine.one_5
  id = "5"
}

import {
  to = opennebula_virtual_machine.db_1_6
  id = "6"
}

import {
  to = opennebula_virtual_machine.db_1_7
  id = "7"
}

import {
  to = opennebula_virtual_machine.web_8
  id = "8"
}

import {
  to = opennebula_virtual_machine.db_1_9
  id = "9"
}

import {
  to = opennebula_virtual_machine.vm_10
  id = "10"
}

import {
  to = opennebula_virtual_machine.vm_11
  id = "11"
}

import {
  to = opennebula_virtual_machine.vm_12
  id = "12"
}

import {
  to = opennebula_virtual_machine.vm_13
  id = "13"
}

import {
  to = opennebula_virtual_machine.db_1_14
  id = "14"
}

import {
  to = opennebula_virtual_machine.web_15
  id = "15"
}

import {
  to = opennebula_virtual_machine.web_3_16
  id = "16"
}

import {
  to = opennebula_virtual_machine.web_17
  id = "17"
}

import {
  to = opennebula_virtual_machine.web_18
  id = "18"
}

import {
  to = opennebula_virtual_machine.web_19
  id = "19"
}
