package pvesim

func ociRoutes() []route { return nil }
