"""Prints what cloud-init makes of an image. It keeps to the image's directory, and runs no module."""
import json
import pathlib
import subprocess
import sys

from cloudinit import stages, util
from cloudinit.config.modules import Modules
from cloudinit.distros import ug_util
from cloudinit.net import eni, network_state

image = pathlib.Path(sys.argv[1])
home = image.parent / "cloud"
seed = home / "seed/nocloud"
seed.mkdir(parents=True)
for name in subprocess.check_output(["isoinfo", "-R", "-f", "-i", image], text=True).split():
    (seed / name[1:]).write_bytes(subprocess.check_output(["isoinfo", "-R", "-x", name, "-i", image]))

system = {
    "datasource_list": ["NoCloud"],
    "datasource": {"NoCloud": {"fs_label": None}},
    "def_log_file": str(home / "log"),
    "syslog_fix_perms": [],
    "users": ["default"],
    "system_info": {"distro": "debian", "default_user": {"name": "debian"}, "paths": {"cloud_dir": str(home), "run_dir": str(home / "run")}},
}
stages.fetch_base_config = lambda **_: util.mergemanydict([system, util.get_builtin_cfg()])
init = stages.Init(ds_deps=["FILESYSTEM"])
init.initialize()
source = init.fetch()
init.instancify()
init.update()
init.consume_data()
config = Modules(init).cfg
users, _ = ug_util.normalize_users_groups(config, init.distro)

print(json.dumps({
    "Device": subprocess.check_output(["/sbin/blkid", "-p", "-o", "value", "-s", "LABEL", "-s", "TYPE", image], text=True).split(),
    "Instance": source.get_instance_id(),
    "Host": " ".join(util.get_hostname_fqdn(config, init.cloudify())[:2]),
    "Users": sorted(users),
    "Password": config.get("password", ""),
    "Keys": sorted({*source.get_public_ssh_keys(), *config.get("ssh_authorized_keys", [])}),
    "Timezone": config.get("timezone", ""),
    "Packages": config.get("packages"),
    "Scripts": [path.read_text() for path in sorted((home / "instance/scripts").rglob("*")) if path.is_file()] or None,
    "Network": eni.network_state_to_eni(network_state.parse_net_config_data(source.network_config, skip_broken=False), render_hwaddress=True),
}))
