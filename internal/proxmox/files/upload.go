package files

import (
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	c "fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/proxmox/storage"
)

const (
	// uploads counts how often the file was written again. The step that raises it stands for the next upload.
	uploads = "@uploads"
	// factSum and factMode are the salted checksum and the mode of the stored file, as far as they are known.
	factSum  = "@sum"
	factMode = "@mode"
	// factWritten is when we last wrote the file, by our own clock.
	factWritten = "@written"
	// factDate and factTag identify the version of the source that was uploaded.
	factDate = "@date"
	factTag  = "@tag"
	// These describe the source as the last refresh found it. The checksum of a local file holds as long as its stamp.
	factSourceSize  = "@source-size"
	factSourceSum   = "@source-sum"
	factSourceStamp = "@source-stamp"
	factSourceMoved = "@source-moved"

	largestResize = 64 << 20
)

var fileMode = c.Kind{
	Parse: func(text string) (string, error) {
		mode, err := strconv.ParseUint(strings.TrimPrefix(strings.TrimSpace(text), "0o"), 8, 9)
		if err != nil || mode == 0 {
			return "", errors.New("must be an octal mode from 0001 to 0777")
		}
		return showMode(fs.FileMode(mode)), nil
	},
	Samples: []string{"0700", "0640"},
}

func showMode(mode fs.FileMode) string { return fmt.Sprintf("%04o", uint32(mode)) }

var sha256Sum = c.Kind{Parse: func(text string) (string, error) {
	text, _ = hexadecimal.Parse(text)
	return text, storage.Checksum{Algorithm: storage.SHA256, Value: text}.Check()
}}

var pathOrURL = c.Kind{Parse: func(text string) (string, error) {
	if isURL(strings.TrimSpace(text)) {
		return webAddress.Parse(text)
	}
	return c.Trimmed.Parse(text)
}}

func (k *keeper) uploadModel() *c.Model {
	return &c.Model{Describe: describe, Check: checkUpload, Review: k.reviewUpload, Fields: placeFields(map[string]*c.Field{
		"content": {Kind: c.OneOf(storage.Snippets, storage.ISO, storage.Import, storage.Template, storage.Backup), Change: c.Fixed, Chosen: true,
			Doc: "What the file is: iso, import, vztmpl, snippets or backup. By default it follows from the ending of the name."},
		"name": {Doc: "The name of the file on the storage."},
		"mode": {Kind: fileMode, Role: c.Stored, Doc: "The mode of a snippet or a backup in octal, such as 0700 for a hook script."},

		"source.path": {Kind: pathOrURL, Role: c.Stored, Doc: "A local path, or an http or https URL that the provider downloads first."},
		"source.name": {Kind: c.Trimmed, Role: c.Stored, Doc: "The file's name on the storage, by default the last part of the path."},
		"source.sum":  {Kind: sha256Sum, Role: c.Stored, Doc: "The SHA-256 checksum that the source must have."},
		"source.insecure": {Kind: c.Flag, Role: c.Stored, Default: "0",
			Doc: "Whether to accept any certificate from the web server."},
		"source.tls": {Kind: c.OneOf("1.2", "1.3", "1.1", "1.0"), Role: c.Stored, Default: "1.3",
			Doc: "The oldest TLS version to accept from the web server, by default 1.3."},

		"raw.data": {Kind: c.Text, Role: c.Stored, Secret: true, Doc: "The text, which is stored byte for byte."},
		"raw.name": {Kind: c.Trimmed, Role: c.Stored, Doc: "The file's name on the storage."},
		"raw.size": {Kind: c.Whole(0, largestResize), Role: c.Stored, Default: "0", Samples: []string{"64", "128"},
			Doc: "The number of characters to pad the text to with blanks."},

		"overwrite": {Kind: c.Flag, Role: c.Steering, Default: "1"},
		"takeover":  {Kind: c.Flag, Role: c.Steering, Default: "0"},
		"timeout":   {Kind: seconds, Role: c.Steering, Default: "1800", Doc: "How long fetching and uploading the file may take, in seconds."},
		"transport": {Kind: c.OneOf("sftp", "stream"), Role: c.Steering, Default: "stream",
			Doc: "What to do if the SSH user may not write a snippet or a backup over SFTP: stream uses sudo tee, and sftp fails."},
	})}
}

func (k *keeper) uploadDialect() *c.Dialect {
	// Until the next upload, a state that bpg wrote keeps its values.
	ofSource := func(name, fact string) *c.Attr {
		return c.Derived(name, cty.String, fact, func(value string) cty.Value {
			if value == "" {
				return cty.NilVal
			}
			return cty.StringVal(strings.TrimPrefix(value, none))
		})
	}
	return &c.Dialect{
		Model: k.uploadModel(), ParseID: parseID, ImportIDs: importIDs,
		Doc: "A file that the provider puts on a storage. New content under the same name is written in place.",
		Root: c.Body(
			c.IDFrom(factVolume).Doc(idDoc),
			placeMembers(),
			c.String("content_type", "content").Computed(),
			c.String("file_mode", "mode"),
			overwriteAttribute(),
			c.Number("timeout_upload", "timeout").Default("1800"),
			c.String("upload_mode", "transport").Default("stream"),
			c.Group("source_file", "Takes the content from a file or a URL. A change of that is seen.",
				c.String("path", "source.path").Required(),
				c.String("file_name", "source.name"),
				c.String("checksum", "source.sum"),
				c.Bool("insecure", "source.insecure"),
				c.String("min_tls", "source.tls"),
				c.Inert("changed", cty.Bool, "It is bpg's own mark for a source that has changed, which a refresh finds without it."),
			),
			c.Group("source_raw", "Takes the content from the configuration.",
				c.String("data", "raw.data").Required(),
				c.String("file_name", "raw.name").Required(),
				c.Number("resize", "raw.size"),
			),
			c.String("file_name", "name").Output(),
			c.Derived("file_size", cty.Number, factSize, c.NumberValue).Doc("The size of the stored file in bytes."),
			ofSource("file_modification_date", factDate).Doc("When the uploaded version of source_file was made, in RFC 3339 form."),
			ofSource("file_tag", factTag).Doc("The ETag of the uploaded version of source_file, or for a local file its time and size."),
		),
	}
}

// overwriteAttribute tells a stated true from the default, which state has as true because bpg's does.
func overwriteAttribute() *c.Attr {
	flag := c.Bool("", "overwrite").Binding
	return c.Bound("overwrite", cty.Bool, c.Binding{
		Addresses: []string{"overwrite", "takeover"}, Encode: flag.Encode,
		Decode: func(value cty.Value) ([]string, error) {
			text, err := flag.Decode(value)
			return append(text, text...), err
		},
	}).Default("1", "0").Doc("Whether to replace and take over a file that has the name already. That happens only if it is written out, whatever state shows.")
}

func checkUpload(d *c.Desired) diag.List {
	given := d.Settings()
	if !d.Gives("source.path") && !d.Gives("raw.name") || given["source.path"] != "" && given["raw.name"] != "" {
		return object.Invalid("", "Give either a source_file block with a path, or a source_raw block with a file_name.")
	}
	if size, _ := strconv.Atoi(given["raw.size"]); size > 0 && len(given["raw.data"]) > size {
		return object.Invalid("source_raw", fmt.Sprintf("The data has %d bytes, and resize cannot cut it to %d.", len(given["raw.data"]), size))
	}
	return nil
}
