//go:build !services

// Package postgres runs a real PostgreSQL server for a test, under the build tag "services". A suite
// that asks ForStore where to keep its cases runs on SQLite without the tag, and on PostgreSQL with it.
package postgres

import "testing"

// Main runs a package's tests.
func Main(m *testing.M) int { return m.Run() }

// ForStore returns no database, which stands for SQLite.
func ForStore(testing.TB) string { return "" }
