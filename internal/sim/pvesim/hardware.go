package pvesim

func hardwareRoutes() []route { return nil }
