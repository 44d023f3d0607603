package pvesim

func realmSyncRoutes() []route { return nil }
