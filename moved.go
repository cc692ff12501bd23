package lazaret

// Moved counts what a move to PostgreSQL took along.
type Moved struct {
	Cases int `json:"cases"`
	// Open counts the cases among those that are not closed.
	Open  int `json:"open"`
	Plans int `json:"plans"`
}
