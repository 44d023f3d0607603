package pvesim

type cephCluster struct{}

func cephRoutes() []route { return nil }
