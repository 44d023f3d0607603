package lifecycle

import (
	"encoding/json"
	"strings"

	"fixpoint/internal/converge"
	"fixpoint/internal/model"
)

// recordV1 has each object as one map. A fact's name starts with "@", a slot's own address holds the class of its
// device, and its option "detached" that of a detached one.
type recordV1 struct {
	ID                           string
	Observed, Intent             map[string]string
	Inherits, Adopted, Importing bool
}

// migrateVersion1 leaves the baseline to the next refresh.
func migrateVersion1(private []byte, schema model.Schema) (*record, error) {
	var e envelope[recordV1]
	if err := json.Unmarshal(private, &e); err != nil {
		return nil, err
	}
	old := e.Record
	return &record{ID: old.ID, Importing: old.Importing, Memory: converge.Memory{
		Observed: objectV1(old.Observed, schema), LastApplied: objectV1(old.Intent, schema), Cloned: old.Inherits, Adopted: old.Adopted,
	}}, nil
}

func objectV1(flat map[string]string, schema model.Schema) (object model.Object) {
	if flat != nil {
		object = model.NewObject(nil)
	}
	for name, value := range flat {
		key, option := model.Address(name).Split()
		switch fact, isFact := strings.CutPrefix(name, "@"); {
		case isFact:
			object.Facts[model.Fact(fact)] = value
		case schema.IsSlot(key) && option == "":
			object.Devices[key] = model.Class(value)
		case schema.IsSlot(key) && option == "detached":
			object.Detached[key] = model.Class(value)
		default:
			object.Settings[model.Address(name)] = value
		}
	}
	return object
}
