package pvesim

type acmeConfig struct{}

func acmeRoutes() []route { return nil }
