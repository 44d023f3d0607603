package provider

// objectCatalogs has the types for access, HA and the datacenter.
var objectCatalogs = []catalog{}
