package files

import (
	"fmt"
	"io/fs"
	"strconv"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"fixpoint/internal/converge"
	"fixpoint/internal/diag"
	"fixpoint/internal/dialect"
	"fixpoint/internal/model"
	"fixpoint/internal/proxmox/object"
	"fixpoint/internal/proxmox/storage"
)

const (
	upload converge.Work = "upload"

	// factSum and factMode are the salted checksum and the mode of the stored file, as far as they are known.
	factSum  model.Fact = "sum"
	factMode model.Fact = "mode"
	// factWritten is when we last wrote the file, by our own clock.
	factWritten model.Fact = "written"
	// factDate and factTag identify the version of the source that was uploaded.
	factDate model.Fact = "date"
	factTag  model.Fact = "tag"
	// These describe the source as the last refresh found it. The checksum of a local file holds as long as its stamp.
	factSourceSize  model.Fact = "source-size"
	factSourceSum   model.Fact = "source-sum"
	factSourceStamp model.Fact = "source-stamp"
	factSourceMoved model.Fact = "source-moved"

	largestResize = 64 << 20
)

var fileMode = model.Parsing("an octal mode from 0001 to 0777", func(text string) (string, bool) {
	mode, err := strconv.ParseUint(strings.TrimPrefix(text, "0o"), 8, 9)
	return showMode(fs.FileMode(mode)), err == nil && mode != 0
}, "0700", "0640")

func showMode(mode fs.FileMode) string { return fmt.Sprintf("%04o", uint32(mode)) }

var sha256Sum = model.Kind{Parse: func(text string) (string, error) {
	text, _ = hexadecimal.Parse(text)
	return text, storage.Checksum{Algorithm: storage.SHA256, Value: text}.Check()
}}

var pathOrURL = model.Kind{Parse: func(text string) (string, error) {
	if isURL(strings.TrimSpace(text)) {
		return webAddress.Parse(text)
	}
	return model.Trimmed.Parse(text)
}}

func (b *baseDriver) uploadDialect() *dialect.Dialect {
	// Until the next upload, a state that bpg wrote keeps its values.
	ofSource := func(name string, fact model.Fact) *dialect.Attr {
		return dialect.DerivedFact(name, cty.String, fact, func(value string) cty.Value {
			if value == "" {
				return cty.NilVal
			}
			return cty.StringVal(strings.TrimPrefix(value, none))
		})
	}
	const kept = model.StateOnly
	return newDialect("A file that the provider puts on a storage. New content under the same name is written in place.", dialect.Body(
		idAttr().OptionalOutput(), placeMembers(),
		dialect.String("content_type", "content").Of(model.OneOf(storage.Snippets, storage.ISO, storage.Import, storage.Template, storage.Backup),
			"What the file is: iso, import, vztmpl, snippets or backup. By default it follows from the ending of the name.").Computed().ForceNew().ServerChosen(),
		dialect.String("file_mode", "mode").Of(fileMode, "The mode of a snippet or a backup in octal, such as 0700 for a hook script.").Role(kept),
		overwriteAttribute(), dialect.Field("takeover", model.Flag, "").Role(model.ApplyOption).Absent("0"),
		option(dialect.Number("timeout_upload", "timeout").Of(seconds, "How long fetching and uploading the file may take, in seconds."), model.ApplyOption, "1800"),
		option(dialect.String("upload_mode", "transport").Of(model.OneOf("sftp", "stream"),
			"What to do if the SSH user may not write a snippet or a backup over SFTP: stream uses sudo tee, and sftp fails."), model.ApplyOption, "stream"),
		dialect.Group("source_file", "Takes the content from a file or a URL. A change of that is seen.",
			dialect.String("path", "source.path").Of(pathOrURL, "A local path, or an http or https URL that the provider downloads first.").Required().Role(kept),
			dialect.String("file_name", "source.name").Of(model.Trimmed, "The file's name on the storage, by default the last part of the path.").Role(kept),
			dialect.String("checksum", "source.sum").Of(sha256Sum, "The SHA-256 checksum that the source must have.").Role(kept),
			dialect.Bool("insecure", "source.insecure").Of(model.Flag, "Whether to accept any certificate from the web server.").Role(kept).Absent("0"),
			dialect.String("min_tls", "source.tls").Of(model.OneOf("1.2", "1.3", "1.1", "1.0"),
				"The oldest TLS version to accept from the web server, by default 1.3.").Role(kept).Absent("1.3"),
			dialect.NoEffect("changed", cty.Bool, "It is bpg's own mark for a source that has changed, which a refresh finds without it."),
		),
		dialect.Group("source_raw", "Takes the content from the configuration.",
			// bpg's schema does not call it sensitive.
			dialect.String("data", "raw.data").Of(model.Text, "The text, which is stored byte for byte.").Required().Role(kept).
				Where(func(field *model.Field) { field.Secret = true }),
			dialect.String("file_name", "raw.name").Of(model.Trimmed, "The file's name on the storage.").Required().Role(kept),
			dialect.Number("resize", "raw.size").Of(model.Whole(0, largestResize).Sampled("64", "128"),
				"The number of characters to pad the text to with blanks.").Role(kept).Absent("0"),
		),
		dialect.String("file_name", "name").Of(model.Kind{}, "The name of the file on the storage.").Output(),
		dialect.DerivedFact("file_size", cty.Number, factSize, dialect.NumberValue).Doc("The size of the stored file in bytes."),
		ofSource("file_modification_date", factDate).Doc("When the uploaded version of source_file was made, in RFC 3339 form."),
		ofSource("file_tag", factTag).Doc("The ETag of the uploaded version of source_file, or for a local file its time and size."),
	), checkUpload, b.reviewUpload)
}

// overwriteAttribute tells a stated true from the default, which state has as true because bpg's does.
func overwriteAttribute() *dialect.Attr {
	flag := dialect.Plain(cty.Bool, "")
	return dialect.Bound("overwrite", cty.Bool, dialect.Codec{
		Encode: flag.Encode,
		Decode: func(value cty.Value) ([]string, error) {
			text, err := flag.Decode(value)
			return append(text, text...), err
		},
	}, "overwrite", "takeover").Of(model.Flag, "Whether to replace and take over a file that has the name already. That happens only if it is written out, whatever state shows.").
		Role(model.ApplyOption).Default("1", "0").Absent("1")
}

func checkUpload(d *converge.Desired) diag.List {
	given := d.Object()
	if !d.Gives("source.path") && !d.Gives("raw.name") || given.Get("source.path") != "" && given.Get("raw.name") != "" {
		return object.Invalid("", "Give either a source_file block with a path, or a source_raw block with a file_name.")
	}
	if size, _ := strconv.Atoi(given.Get("raw.size")); size > 0 && len(given.Get("raw.data")) > size {
		return object.Invalid("source_raw", fmt.Sprintf("The data has %d bytes, and resize cannot cut it to %d.", len(given.Get("raw.data")), size))
	}
	return nil
}
