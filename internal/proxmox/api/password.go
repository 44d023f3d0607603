package api

import (
	"context"
	"errors"
	"net/http"
	"net/url"
)

// ChangePassword sets a user's password. Anybody but root@pam has to confirm that with their own.
func (c *Client) ChangePassword(ctx context.Context, user, password string) error {
	if c.config.Token != "" {
		return errors.New("no API token may change a password: log in with a user name and a password, or put the password in ignore_changes")
	}
	params := url.Values{"userid": {user}, "password": {password}}
	if c.User() != "root@pam" && c.config.Password != "" {
		params.Set("confirmation-password", c.config.Password)
	}
	return c.Do(ctx, http.MethodPut, "/access/password", params, nil)
}
