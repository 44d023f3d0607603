package vm

import (
	"regexp"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/opennebula/api"
	"fixpoint/internal/opennebula/object"
)

const (
	contextFiles = "CONTEXT.FILES_DS"
	// fileNames is the fact that has the name of each image in an imported FILES_DS, by id.
	fileNames = "@file_names"
)

var (
	// storedFile is what the server makes of a reference: the image's source and its name.
	storedFile = regexp.MustCompile(`(\S+):'([^']*)'`)
	namedFile  = regexp.MustCompile(`(?i)\b(IMAGE|IMAGE_ID)\s*=\s*(?:"([^"]*)"|([^\s,\]]+))`)
)

// importFiles reports FILES_DS as references, the only form in which the server takes it.
func importFiles(r *object.Reading) {
	stored := r.Out[contextFiles]
	if stored == "" {
		return
	}
	images, _ := r.List(r.Context, object.Images) // Without them the value stays as it is stored.
	var references []string
	names := map[string]string{}
	for _, file := range storedFile.FindAllStringSubmatch(stored, -1) {
		var found *api.Node
		for _, image := range images {
			if image.Get("SOURCE") == file[1] && (found == nil || image.Get("NAME") == file[2]) {
				found = image
			}
		}
		if found == nil {
			return
		}
		references, names[found.Get("ID")] = append(references, "$FILE[IMAGE_ID="+found.Get("ID")+"]"), found.Get("NAME")
	}
	if references != nil {
		r.Out[contextFiles], r.Out[object.StoredForm(contextFiles)], r.Out[fileNames] = strings.Join(references, " "), "="+stored, toJSON(names)
	}
}

// namesSameFiles reports whether a step for FILES_DS only spells the same images in another way.
func namesSameFiles(p *converge.Proposal, step converge.Step) bool {
	want, have := namedFile.FindAllStringSubmatch(step.To, -1), namedFile.FindAllStringSubmatch(step.From, -1)
	if step.Address != contextFiles || len(want) != len(have) || len(want) == 0 {
		return false
	}
	for i, file := range want {
		value := have[i][2] + have[i][3]
		if !strings.EqualFold(file[1], have[i][1]) {
			if !strings.EqualFold(file[1], "IMAGE") {
				return false
			}
			value = fromJSON[map[string]string](p.Observed[fileNames])[value]
		}
		if file[2]+file[3] != value {
			return false
		}
	}
	return true
}
