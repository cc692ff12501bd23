package main

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/lazaret-dlq/lazaret"
	"github.com/lazaret-dlq/lazaret/client"
	"github.com/lazaret-dlq/lazaret/internal/present"
)

func (a *app) exportAudit(ctx context.Context, server *client.Client, query lazaret.AuditQuery, args []string) error {
	if query.Person != "" || query.Route != "" {
		return errors.New("--csv accounts for a whole period, and takes only --since, --until and --source")
	}
	request := lazaret.AuditExportRequest{Source: query.Source, Since: query.Since, Until: query.Until}
	if len(args) > 0 {
		request.Subject = args[0]
	}
	return show(a, func(to io.Writer, export lazaret.AuditExport) {
		if onTerminal() {
			export.CSV = present.Safe(export.CSV)
		}
		fmt.Fprint(to, export.CSV)
	})(server.ExportAudit(ctx, request))
}

func (a *app) checkAuditExport(ctx context.Context, server *client.Client, path string) error {
	file, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return show(a, func(to io.Writer, export lazaret.AuditEntry) {
		fmt.Fprintf(to, "The file is unchanged. At %s, %s.\n", export.At.Format(time.RFC3339), present.Line(export.Summary))
	})(server.CheckAuditExport(ctx, fmt.Sprintf("%x", sha256.Sum256(file))))
}
