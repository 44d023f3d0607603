package main

import (
	"errors"
	"os"
	"regexp"
	"slices"
	"strings"

	"fixpoint/internal/model"
)

var ownershipSection = regexp.MustCompile(`(?s)(<!-- Generated from model\.Own by make docs\. -->\n).*?(<!-- End of what is generated\. -->)`)

// writeOwnership replaces the table between the markers in a page.
func writeOwnership(path string) error {
	page, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if !ownershipSection.Match(page) {
		return errors.New(path + " has no place for the ownership table")
	}
	return os.WriteFile(path, ownershipSection.ReplaceAll(page, []byte("${1}\n"+ownershipTable()+"\n${2}")), 0o644)
}

// ownershipTable has one column for a history in which the origin makes no difference.
func ownershipTable() string {
	columns := [][]string{{"Omitting it means"}}
	for _, omission := range model.Omissions {
		columns[0] = append(columns[0], omission.String())
	}
	for _, history := range model.Histories {
		var byOrigin [][]string
		for _, origin := range model.Origins {
			column := []string{history.String() + ", " + origin.String()}
			for _, omission := range model.Omissions {
				column = append(column, model.Own(omission, origin, history).String())
			}
			byOrigin = append(byOrigin, column)
		}
		if !slices.ContainsFunc(byOrigin, func(column []string) bool { return !slices.Equal(column[1:], byOrigin[0][1:]) }) {
			byOrigin, byOrigin[0][0] = byOrigin[:1], history.String()
		}
		columns = append(columns, byOrigin...)
	}
	var table strings.Builder
	for row := range columns[0] {
		for i, column := range columns {
			text := column[row]
			if row == 0 || i == 0 {
				text = strings.ToUpper(text[:1]) + text[1:]
			}
			table.WriteString("| " + text + " ")
		}
		if table.WriteString("|\n"); row == 0 {
			table.WriteString(strings.Repeat("|---", len(columns)) + "|\n")
		}
	}
	return table.String()
}
