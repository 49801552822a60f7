package result

// Tune is what "ncclrun tune" found.
type Tune struct {
	Sizes []TunedSize `json:"sizes"`
	// Table is the text that the tuner plugin reads, and Plugin the library's path.
	Table  string `json:"table"`
	Plugin string `json:"plugin"`
	Rules  int    `json:"rules"`
}

// TunedSize is the search at one size. Times are medians from the fresh, interleaved measurement.
type TunedSize struct {
	Collective string  `json:"collective"`
	Bytes      int64   `json:"bytes"`
	Tried      int     `json:"tried"`
	DefaultUS  float64 `json:"default_us"`
	// Winner is nil where the defaults are best.
	Winner  *Choice `json:"winner"`
	TunedUS float64 `json:"tuned_us"`
	// Advice has the time with each thing that needs the application's help.
	Advice map[string]float64 `json:"advice_us,omitempty"`
}
