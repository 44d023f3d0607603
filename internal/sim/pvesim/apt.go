package pvesim

func aptRoutes() []route { return nil }
