package cluster

// AsRoot returns a command as the SSH user has to run it. sudo fails rather than asking for a password.
func (s SSH) AsRoot(argv ...string) []string {
	if s.Username == "root" {
		return argv
	}
	return append([]string{"sudo", "-n"}, argv...)
}
