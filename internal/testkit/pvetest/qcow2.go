package pvetest

import "encoding/binary"

// EmptyQCOW2 returns an image of 512 MiB that qemu-img can read: a header, the two levels of reference counts and
// the first level of the map, in a cluster each.
func EmptyQCOW2() []byte {
	const clusterBits, cluster, size = 16, 1 << 16, 512 << 20
	image := make([]byte, 4*cluster)
	copy(image, "QFI\xfb\x00\x00\x00\x02")
	binary.BigEndian.PutUint32(image[20:], clusterBits)
	binary.BigEndian.PutUint64(image[24:], size)
	binary.BigEndian.PutUint32(image[36:], 1)
	binary.BigEndian.PutUint64(image[40:], 3*cluster)
	binary.BigEndian.PutUint64(image[48:], cluster)
	binary.BigEndian.PutUint32(image[56:], 1)
	binary.BigEndian.PutUint64(image[cluster:], 2*cluster)
	for used := range 4 {
		binary.BigEndian.PutUint16(image[2*cluster+2*used:], 1)
	}
	return image
}
