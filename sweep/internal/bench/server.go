package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"llamasweep/launcher"
	"llamasweep/launcher/identity"
	"llamasweep/probes/client"
	"llamasweep/receipts"
)

// command is the server's command line, as llamasweep would make it.
func (b *bench) command(ctx context.Context) (launcher.Command, error) {
	engine, err := launcher.Inspect(ctx, launcher.Spec{Name: "engine", Command: []string{b.engine}, Dir: b.dir}, identity.NewHasher(ctx, nil))
	if err != nil {
		return launcher.Command{}, err
	}
	command, err := engine.Command(launcher.Recipe{
		Model: b.model, Args: [][]string{b.args}, Axes: receipts.Axes{{Name: "context", Value: strconv.Itoa(b.context)}},
	})
	if err == nil && command.Case.Skip != "" {
		err = errors.New(command.Case.Skip)
	}
	return command, err
}

// serve runs use against a new server.
func (b *bench) serve(ctx context.Context, command launcher.Command, use func(*client.Client) error) error {
	server, err := launcher.Start(command, b.log)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		<-server.Exited()
		cancel(errors.New("the server exited"))
	}()
	connection, err := client.Connect(ctx, client.Target{
		URL: server.URL, Alias: server.Alias, APIKey: server.APIKey,
		Tokenizer: command.Case.ID, EndTokens: command.Model.EndTokens, Settings: command.Case.Asked,
	})
	if err == nil {
		connection.ReadBack(server.CheckSettings(launcher.Reported{}).Effective)
		err = use(connection)
	}
	_, stopErr := server.Stop()
	if _, failure := server.Diagnose(); err != nil && failure != nil {
		err = fmt.Errorf("%w: %s %s", err, failure.Detail, failure.Line)
	}
	return errors.Join(err, stopErr)
}
