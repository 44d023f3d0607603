package sim

// firewallRoutes are the two reads that answer for any id, whether or not the guest exists. Nothing writes a guest's
// firewall file, so they show an empty one.
func firewallRoutes(k kind) []route {
	return []route{
		{at: k.at("GET", "/firewall/rules"), anyNode: true, guard: onGuest("VM.Audit"), handle: func(*call) any { return []object{} }},
		{at: k.at("GET", "/firewall/options"), guard: onGuest("VM.Audit"), handle: func(*call) any { return object{"digest": sha1Hex("")} }},
	}
}
