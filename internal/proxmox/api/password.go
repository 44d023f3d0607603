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
	err := c.Do(ctx, http.MethodPut, "/access/password", params, nil)
	if Says(err, "confirmation-password: property is not defined") {
		// It came with 8.2.
		params.Del("confirmation-password")
		err = c.Do(ctx, http.MethodPut, "/access/password", params, nil)
	}
	return err
}
