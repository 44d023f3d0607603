package nocloud

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/mail"
	"net/textproto"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// Settings are what a VM says to cloud-init apart from its texts.
type Settings struct {
	InstanceID, Hostname string
	Keys                 []string
	// CloudConfig is the user data that Proxmox would give the VM.
	CloudConfig string
	Network     Network
}

// Compose returns the files that carry both the given texts and the settings. Where they disagree, a text wins.
func Compose(given Texts, s Settings) (files Texts, err error) {
	s.yieldHostname(given)
	files = Texts{UserData: cmp.Or(given[UserData], s.CloudConfig), VendorData: given[VendorData], NetworkConfig: given[NetworkConfig]}
	if given[UserData] != "" {
		// User data of any format is laid over vendor data, so the user's text needs no editing.
		files[VendorData] = joined(s.CloudConfig, given[VendorData])
	}
	if files[NetworkConfig] == "" {
		if files[NetworkConfig], err = s.Network.text(); err != nil {
			return nil, err
		}
	}
	files[MetaData], err = metaData(given[MetaData], s)
	return files, err
}

var (
	nameInConfig   = regexp.MustCompile(`(?m)^(?:hostname|fqdn): *["']?([\w.-]*).*\n?`)
	nameInMetaData = regexp.MustCompile(`\blocal-hostname["']? *:`)
)

// yieldHostname leaves the name to a text that has one. The server gives both a host name and an FQDN, either of which
// would outrank meta data, and stay beside a text's other one.
func (s *Settings) yieldHostname(given Texts) {
	var stated []string
	if given[UserData] != "" {
		stated = nameInConfig.FindStringSubmatch(given[UserData] + "\n" + given[VendorData])
	}
	if stated != nil {
		s.Hostname = cmp.Or(stated[1], s.Hostname)
	}
	if stated != nil || nameInMetaData.MatchString(given[MetaData]) {
		s.CloudConfig = nameInConfig.ReplaceAllString(s.CloudConfig, "")
	}
}

// AsMIME returns nil for a text that is no MIME message.
func AsMIME(text string) *mail.Message {
	if message, err := mail.ReadMessage(strings.NewReader(text)); err == nil && message.Header.Get("MIME-Version") != "" {
		return message
	}
	return nil
}

// joined returns one text that has the effect of two.
func joined(first, second string) string {
	if second == "" {
		return first
	}
	var out strings.Builder // It takes every write.
	parts := multipart.NewWriter(&out)
	fmt.Fprintf(&out, "Content-Type: multipart/mixed; boundary=%s\r\nMIME-Version: 1.0\r\n\r\n", parts.Boundary())
	for _, text := range []string{first, second} {
		// The type of a plain part is taken from its first line.
		header := textproto.MIMEHeader{"Content-Type": {"text/plain; charset=utf-8"}, "Content-Transfer-Encoding": {"base64"}}
		var body io.Reader = strings.NewReader(base64.StdEncoding.EncodeToString([]byte(text)))
		if message := AsMIME(text); message != nil {
			header, body = textproto.MIMEHeader(message.Header), message.Body
		}
		part, _ := parts.CreatePart(header)
		_, _ = io.Copy(part, body)
	}
	_ = parts.Close()
	return out.String()
}

// CheckMetaData says what is wrong with a text as meta data, without quoting it.
func CheckMetaData(text string) error {
	_, err := metaData(text, Settings{})
	return err
}

// metaData adds the settings that a text lacks. It works on nodes, which keep the spelling of each value.
func metaData(given string, s Settings) (string, error) {
	var document, ours yaml.Node
	if err := yaml.Unmarshal([]byte(given), &document); err != nil || len(document.Content) > 0 && document.Content[0].Kind != yaml.MappingNode {
		return "", errors.New("must be a YAML or JSON mapping, as in local-hostname: web")
	}
	err := ours.Encode(struct {
		InstanceID string   `yaml:"instance-id"`
		Hostname   string   `yaml:"local-hostname,omitempty"`
		Keys       []string `yaml:"public-keys,omitempty"`
	}{s.InstanceID, s.Hostname, s.Keys})
	if err != nil {
		return "", err
	}
	merged := &yaml.Node{Kind: yaml.MappingNode}
	if len(document.Content) > 0 {
		merged.Content = document.Content[0].Content
	}
	stated := map[string]bool{}
	for entry := range slices.Chunk(slices.Concat(merged.Content, ours.Content), 2) {
		if key := entry[0]; slices.Contains(ours.Content, key) && !stated[key.Value] {
			merged.Content = append(merged.Content, entry...)
		}
		stated[entry[0].Value] = true
	}
	text, err := yaml.Marshal(merged)
	return string(text), err
}
