package report

// Terminal describes where text is shown. The zero value suits a pipe or a file.
type Terminal struct {
	Colour bool
	Width  int
}
