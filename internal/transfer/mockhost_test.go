package transfer

import (
	"context"
	"io"
	"io/fs"
	"net"
	"strings"
	"time"

	"github.com/pkg/sftp"
)

// A mockHost answers as no sound host would. It is reached through pipes.
type mockHost struct {
	list  func(dir string, n int) *mockFile // a folder's nth name, or nil after the last
	links map[string]string
}

func (h mockHost) SFTP(ctx context.Context, work func(context.Context, *sftp.Client) error) error {
	near, far := net.Pipe()
	go func() { _ = sftp.NewRequestServer(far, sftp.Handlers{FileGet: h, FileList: h}).Serve() }()
	client, err := sftp.NewClientPipe(near, near)
	if err != nil {
		return err
	}
	defer client.Close()
	return work(ctx, client)
}

func (mockHost) Fileread(*sftp.Request) (io.ReaderAt, error) { return strings.NewReader("sent"), nil }

func (h mockHost) Readlink(name string) (string, error) { return h.links[name], nil }

func (h mockHost) Filelist(request *sftp.Request) (sftp.ListerAt, error) {
	if request.Method != "List" {
		return mockFolder(func(int) *mockFile { return &mockFile{name: "file"} }), nil
	}
	return mockFolder(func(n int) *mockFile { return h.list(request.Filepath, n) }), nil
}

type mockFolder func(n int) *mockFile

// ListAt keeps each answer within the size of an SFTP packet.
func (f mockFolder) ListAt(infos []fs.FileInfo, offset int64) (n int, err error) {
	for size := 0; n < len(infos) && size < 32<<10; n++ {
		file := f(int(offset) + n)
		if file == nil {
			return n, io.EOF
		}
		infos[n], size = file, size+len(file.name)
	}
	return n, nil
}

type mockFile struct {
	name string
	mode fs.FileMode
}

func (f *mockFile) Name() string       { return f.name }
func (f *mockFile) Size() int64        { return 4 }
func (f *mockFile) Mode() fs.FileMode  { return f.mode | 0o755 }
func (f *mockFile) ModTime() time.Time { return time.Unix(1, 0) }
func (f *mockFile) IsDir() bool        { return f.mode.IsDir() }
func (f *mockFile) Sys() any           { return nil }
