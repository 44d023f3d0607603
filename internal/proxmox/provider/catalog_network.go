package provider

// networkCatalogs has the types for the firewall, node networks and SDN.
var networkCatalogs = []catalog{}
