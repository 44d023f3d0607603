package provider

// fileCatalogs has the types for files and the inventory of guests and nodes.
var fileCatalogs = []catalog{}
