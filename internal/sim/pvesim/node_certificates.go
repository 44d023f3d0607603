package pvesim

func certificateRoutes() []route { return nil }
