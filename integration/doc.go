// Package integration tests the built functions against real servers. Run it with make integration.
package integration
