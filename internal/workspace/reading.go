package workspace

import (
	"context"
	"errors"
	"io/fs"
	"path"

	"github.com/fleet/fleet/internal/hint"
	"github.com/fleet/fleet/internal/hostconn"
	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/transfer"
)

// ReadResults runs work, which reads the named folders of a batch's results on a host.
// If their modes are in the way, it opens them up and runs work once more.
func ReadResults(ctx context.Context, host hostconn.Host, results string, names []string, work func() error) error {
	p := &Project{host: host, dir: path.Dir(path.Dir(results))}
	defer p.closeUp(ctx)
	return p.reading(ctx, results, names, work)
}

// reading runs work, and once more if it needs these names of dir opened up first. They stay open until closeUp.
func (p *Project) reading(ctx context.Context, dir string, names []string, work func() error) error {
	err := work()
	if errors.Is(err, fs.ErrPermission) && p.opened[dir] == "" && p.openUp(ctx, dir, names) == nil {
		err = work()
	}
	if errors.Is(err, fs.ErrPermission) {
		return hint.With(err, "check that the login can read %s on the host, and that the local folder can be written", dir)
	}
	return err
}

func (p *Project) openUp(ctx context.Context, dir string, names []string) error {
	if p.opened == nil {
		p.opened = map[string]string{}
	}
	p.opened[dir] = "opened." + job.NewID()
	args := []string{dir, p.opened[dir]}
	for _, name := range names {
		args = append(args, "./"+name)
	}
	_, err := p.run(ctx, "chmod", `open_up "$@"`, args...)
	return err
}

// closeUp gives back the modes, since programs such as ssh and PostgreSQL refuse files that others may read.
func (p *Project) closeUp(ctx context.Context) {
	for dir, list := range p.opened {
		_, _ = p.run(context.WithoutCancel(ctx), "chmod", `close_up "$@"`, dir, list) // the folders above keep other logins out
	}
	clear(p.opened)
}

// list returns what could be read also with an error.
func (p *Project) list(ctx context.Context, dir string) (entries []transfer.Entry, err error) {
	err = p.reading(ctx, dir, []string{"."}, func() error {
		entries, err = transfer.List(ctx, p.host.Conn, dir)
		return err
	})
	return entries, err
}
