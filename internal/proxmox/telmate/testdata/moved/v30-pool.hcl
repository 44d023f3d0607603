pool_id = "peers-5970"
comment = "Test pool"
