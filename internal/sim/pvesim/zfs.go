package pvesim

func zfsRoutes() []route { return nil }
