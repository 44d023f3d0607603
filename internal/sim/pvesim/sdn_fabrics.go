package pvesim

func fabricRoutes() []route { return nil }
