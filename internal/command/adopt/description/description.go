// Package description is the file in which adopt saves a cluster, and from which a simulator starts as its copy.
package description

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
)

const (
	format = "fixpoint-cluster"
	// Version rises with any change that an older release would misread. A new field that it may skip needs none.
	Version = 1
	// MaxBytes holds about 80,000 Proxmox guests or 10,000 OpenNebula VMs.
	MaxBytes = 64 << 20
)

// Cluster describes either platform.
type Cluster struct {
	Proxmox    *Proxmox    `json:"proxmox,omitempty"`
	OpenNebula *OpenNebula `json:"opennebula,omitempty"`
}

type header struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
}

// Proxmox is a Proxmox VE cluster.
type Proxmox struct {
	// Release is the major release.
	Release  int       `json:"release"`
	Nodes    []Node    `json:"nodes"`
	Storages []Storage `json:"storages"`
	Pools    []string  `json:"pools,omitempty"`
	// TagStyle is the datacenter option of that name.
	TagStyle string  `json:"tag_style,omitempty"`
	Guests   []Guest `json:"guests"`
}

// Node is a node with what guests on it can use.
type Node struct {
	Name string `json:"name"`
	// Bridges has the MTU of each bridge and VNet. Zero is the default.
	Bridges map[string]int `json:"bridges,omitempty"`
	// Files has the size of each ISO image, container template, disk image to import and snippet, by volume id.
	Files map[string]int64 `json:"files,omitempty"`
}

// Storage is a storage's definition without its address and credentials. Content and Nodes are joined by commas.
type Storage struct {
	ID      string `json:"id"`
	Type    string `json:"type"`
	Content string `json:"content"`
	Nodes   string `json:"nodes,omitempty"`
	Shared  bool   `json:"shared,omitempty"`
}

// Guest is a VM ("qemu") or a container ("lxc"). In Config, a key such as lxc.idmap has a line for each entry.
type Guest struct {
	Kind    string            `json:"kind"`
	ID      int               `json:"id"`
	Node    string            `json:"node"`
	Pool    string            `json:"pool,omitempty"`
	Running bool              `json:"running,omitempty"`
	HAState string            `json:"ha_state,omitempty"`
	Config  map[string]string `json:"config"`
}

// OpenNebula is a zone.
type OpenNebula struct {
	Hosts      []Host      `json:"hosts"`
	Datastores []Datastore `json:"datastores"`
	// Objects has the XML of the security groups, images, networks, templates, VM groups and VMs.
	Objects []string `json:"objects"`
}

// Host is a hypervisor.
type Host struct {
	ID   int    `json:"id"`
	Name string `json:"name"`
}

// Datastore is a datastore's role, such as IMAGE_DS, and its transfer driver.
type Datastore struct {
	ID       int    `json:"id"`
	Name     string `json:"name"`
	Type     string `json:"type"`
	Transfer string `json:"tm_mad"`
}

var errTooLarge = fmt.Errorf("a cluster description may have %d MiB, and this one has more: save fewer guests, with adopt's filters", MaxBytes>>20)

// Encode returns the file's content.
func (c Cluster) Encode() ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(struct {
		header
		Cluster
	}{header{format, Version}, c})
	if text.Len() > MaxBytes {
		return nil, errTooLarge
	}
	return text.Bytes(), err
}

// Load reads a file.
func Load(path string) (Cluster, error) {
	file, err := os.Open(path)
	if err != nil {
		return Cluster{}, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, MaxBytes+1))
	if err != nil {
		return Cluster{}, err
	}
	cluster, err := decode(text)
	if err != nil {
		return Cluster{}, fmt.Errorf("%s: %w", path, err)
	}
	return cluster, nil
}

func decode(text []byte) (cluster Cluster, err error) {
	if len(text) > MaxBytes {
		return cluster, errTooLarge
	}
	// An editor on Windows may have added a byte order mark.
	text = bytes.TrimPrefix(text, []byte("\ufeff"))
	var h header
	switch err := json.Unmarshal(text, &h); {
	case err != nil:
		return cluster, fmt.Errorf("it is damaged, or not a cluster description (%w): make one with fixpoint adopt --save", err)
	case h.Format != format || h.Version < 1:
		return cluster, errors.New("it is not a cluster description: make one with fixpoint adopt --save")
	case h.Version > Version:
		return cluster, fmt.Errorf("it has format version %d, and this release reads up to %d: upgrade fixpoint", h.Version, Version)
	}
	if err := json.Unmarshal(text, &cluster); err != nil {
		return cluster, fmt.Errorf("it is damaged: %w", err)
	}
	if (cluster.Proxmox == nil) == (cluster.OpenNebula == nil) {
		return cluster, errors.New(`it is damaged: it must have either "proxmox" or "opennebula"`)
	}
	return cluster, nil
}
