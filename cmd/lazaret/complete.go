package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/internal/present"
)

// addCompletions gives a shell the values of the flags of cmd, and of the commands below it.
func (a *app) addCompletions(cmd *cobra.Command) {
	states := oneOf(lazaret.States())
	if cmd.Name() == "plans" {
		states = oneOf(lazaret.PlanStates())
	}
	for flag, values := range map[string]cobra.CompletionFunc{
		"state": states, "route": oneOf(lazaret.Routes()), "role": oneOf(lazaret.Roles()), "class": oneOf(lazaret.Classes()),
		"outcome": oneOf(lazaret.Outcomes()), "by": oneOf(lazaret.Fields()), "source": a.sourceNames,
		"log-format": oneOf([]string{"text", "json"}), "log-level": oneOf([]string{"debug", "info", "warn", "error"}),
	} {
		_ = cmd.RegisterFlagCompletionFunc(flag, values) // It fails for a flag that this command lacks.
	}
	for _, below := range cmd.Commands() {
		a.addCompletions(below)
	}
}

func oneOf[T ~string](values []T) cobra.CompletionFunc {
	names := make([]cobra.Completion, len(values))
	for i, value := range values {
		names[i] = string(value)
	}
	return cobra.FixedCompletions(names, cobra.ShellCompDirectiveNoFileComp)
}

// sourceNames offers nothing unless the server answers at once.
func (a *app) sourceNames(cmd *cobra.Command, _ []string, _ string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	if server, err := a.connect(); err == nil {
		ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
		defer cancel()
		sources, _ := server.Sources(ctx)
		for _, source := range sources {
			names = append(names, present.Safe(source.Name))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
