// Command lazaret runs the engine, and is the operator's way to talk to it.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/lazaret-dlq/lazaret/broker"
	"github.com/lazaret-dlq/lazaret/broker/kafka"
	"github.com/lazaret-dlq/lazaret/broker/rabbitmq"
	"github.com/lazaret-dlq/lazaret/broker/servicebus"
	"github.com/lazaret-dlq/lazaret/broker/sqs"
	"github.com/lazaret-dlq/lazaret/internal/present"
)

func adapters() []broker.Adapter {
	return []broker.Adapter{servicebus.Adapter(), rabbitmq.Adapter(), sqs.Adapter(), kafka.Adapter()}
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	stopProfile, err := startProfile()
	if err == nil {
		err = newRoot().ExecuteContext(ctx)
		stopProfile()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "lazaret:", present.Safe(err.Error()))
		os.Exit(1)
	}
}

// app holds the flags that every command has.
type app struct {
	json    bool
	dataDir string
}

func newRoot() *cobra.Command {
	a := &app{}
	root := &cobra.Command{
		Use:   "lazaret",
		Short: "Keep each dead letter as a case until its business work is confirmed",
		Long: "Lazaret keeps each dead letter as a case until its business work is confirmed.\n\n" +
			"Commands read LAZARET_URL and LAZARET_TOKEN. Without them, on the server's machine,\nthey find the local server and its first admin token.",
		Version: version(), SilenceUsage: true, SilenceErrors: true,
	}
	root.PersistentFlags().BoolVar(&a.json, "json", false, "print one object, or for a list one object a line")
	root.PersistentFlags().StringVar(&a.dataDir, "data", os.Getenv("LAZARET_DATA"), `the server's data folder (default "lazaret-data", or LAZARET_DATA)`)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	cobra.EnableCommandSorting = false
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Set up:", []*cobra.Command{a.peek(), a.initConfig(), a.check()}},
		{"Run:", []*cobra.Command{a.serve(), a.ready(), a.sources(), a.token(), a.hookSecret(), a.doctor()}},
		{"Look:", []*cobra.Command{a.status(), a.alerts(), a.ack(), a.groups(), a.cases(), a.showOne(), a.plans(), a.plan(), a.audit(), a.report()}},
		{"Recover:", append([]*cobra.Command{a.recover()}, a.decisions()...)},
		{"Move:", []*cobra.Command{a.importFile(), a.export(), a.move()}},
		{"Keep and erase:", []*cobra.Command{a.hold(), a.erase(), a.backup(), a.restore(), a.release(), a.rotateKey()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, command := range group.commands {
			command.GroupID = group.title
			root.AddCommand(command)
		}
	}
	root.AddCommand(a.version(), a.openAPI())
	a.addCompletions(root)
	return root
}
