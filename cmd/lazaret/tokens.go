package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/client"
	"github.com/lazaret-dlq/lazaret/internal/present"
)

func (a *app) token() *cobra.Command {
	var request lazaret.TokenRequest
	create := a.remote("create PERSON", "Make a token, and print it alone", cobra.ExactArgs(1), func(ctx context.Context, server *client.Client, args []string) error {
		request.Person = args[0]
		return show(a, func(to io.Writer, token lazaret.Token) { fmt.Fprintln(to, token.Secret) })(server.CreateToken(ctx, request))
	})
	create.Flags().StringVar((*string)(&request.Role), "role", "", fmt.Sprintf("one of %v", lazaret.Roles()))
	create.Flags().StringSliceVar(&request.Teams, "team", nil, "a team that the person approves for")
	create.Flags().StringSliceVar(&request.Sources, "source", nil, "limit the token to this source")
	create.Flags().StringSliceVar(&request.OwnedBy, "owned-by", nil, "limit the token to the sources that this `TEAM` owns")
	_ = create.MarkFlagRequired("role")

	listing := func(use, short string, args cobra.PositionalArgs, fetch func(context.Context, *client.Client, []string) ([]lazaret.Token, error)) *cobra.Command {
		return a.remote(use, short, args, func(ctx context.Context, server *client.Client, given []string) error {
			tokens, err := fetch(ctx, server, given)
			if err != nil {
				return err
			}
			return outputList(a, tokens, writeTokens, "There is no token.")
		})
	}
	cmd := &cobra.Command{Use: "token", Short: "Make, list and revoke people's tokens", Args: cobra.NoArgs}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
	cmd.AddCommand(create,
		listing("list", "List tokens", cobra.NoArgs, func(ctx context.Context, server *client.Client, _ []string) ([]lazaret.Token, error) {
			return server.Tokens(ctx)
		}),
		listing("revoke ID|PERSON", "Revoke one token, or all of a person's tokens and sign-ins", cobra.ExactArgs(1), func(ctx context.Context, server *client.Client, args []string) ([]lazaret.Token, error) {
			revoked, err := server.RevokeTokens(ctx, args[0])
			if len(revoked) == 1 && revoked[0].ID == lazaret.AllSignIns {
				fmt.Fprintf(os.Stderr, "No token was revoked, as %q has none; only sign-ins under that very name have ended. Check it with `lazaret token list`.\n", revoked[0].Person)
			}
			return revoked, err
		}),
		listing("whoami", "Show the token in use", cobra.NoArgs, func(ctx context.Context, server *client.Client, _ []string) ([]lazaret.Token, error) {
			token, err := server.Whoami(ctx)
			return []lazaret.Token{token}, err
		}))
	return cmd
}

func writeTokens(to io.Writer, tokens []lazaret.Token) {
	stamp := func(at time.Time) string {
		if at.IsZero() {
			return ""
		}
		return at.Format(time.RFC3339)
	}
	t := present.NewTable(to, "TOKEN", "PERSON", "ROLE", "TEAMS", "SOURCES", "MADE BY", "MADE", "REVOKED")
	for _, token := range tokens {
		t.Row(token.ID, token.Person, string(token.Role), strings.Join(token.Teams, ", "), scopeText(token.Scope),
			token.CreatedBy, stamp(token.CreatedAt), stamp(token.RevokedAt))
	}
	t.End()
}

func scopeText(scope lazaret.Scope) string {
	parts := slices.Clone(scope.Sources)
	for _, team := range scope.OwnedBy {
		parts = append(parts, "owned by "+team)
	}
	return cmp.Or(strings.Join(parts, ", "), "all")
}

func (a *app) hookSecret() *cobra.Command {
	return a.remote("hook-secret", "Print the secret with which hooks check Lazaret's signature", cobra.NoArgs, func(ctx context.Context, server *client.Client, _ []string) error {
		return show(a, func(to io.Writer, secret string) { fmt.Fprintln(to, secret) })(server.HookSecret(ctx))
	})
}
