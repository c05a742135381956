package fleet

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// DefaultFile is read when no file is named.
const DefaultFile = "drover.yaml"

// Load reads fleets from files, folders and, for "-", standard input. Every problem goes into the report, and the fleets may be used only
// if the report has not failed. userDataFile and extends may name files in the fleet file's repository, or in userDataRoots.
func Load(paths []string, stdin io.Reader, userDataRoots ...string) ([]*Fleet, *Report) {
	l := newLoader()
	l.userDataRoots = userDataRoots
	for _, path := range paths {
		l.readPath(path, stdin)
	}
	return l.finish()
}

// Parse reads fleets from text, as Load does from a file of that name.
func Parse(name, text string) ([]*Fleet, *Report) {
	l := newLoader()
	l.read(name, strings.NewReader(text))
	return l.finish()
}

type loader struct {
	decoder
	fleets []*Fleet
	files  map[string]bool
	// userData caches the content of each userDataFile. The key is the fleet file's repository and the path.
	userData      map[[2]string]*string
	userDataRoots []string
	// bases are the real paths of the files that some fleet extends.
	bases    map[string]bool
	keyFiles map[*yaml.Node]*file
	// nameless are the documents without a name. They may be only bases for others to extend, which finish decides.
	nameless []layer
	// groups and fileValues are running totals, which MaxGroups and MaxValues limit.
	groups, fileValues int
	// foreign is set when the files are another tool's.
	foreign *foreignDocuments
}

func newLoader() *loader {
	return &loader{
		decoder:  decoder{report: &Report{}, tables: map[reflect.Type]*fieldTable{}},
		files:    map[string]bool{},
		bases:    map[string]bool{},
		keyFiles: map[*yaml.Node]*file{},
		userData: map[[2]string]*string{},
	}
}

func (l *loader) finish() ([]*Fleet, *Report) {
	// A nameless document is loaded as a fleet only if nothing extends it. One may extend another, so follow all their chains first.
	var stacks [][]layer
	for _, top := range l.nameless {
		stacks = append(stacks, l.layersOf(top))
	}
	for i, layers := range stacks {
		if layers != nil && !l.bases[realPath(l.nameless[i].root.file.name)] {
			l.document(layers)
		}
	}
	linkGroups(l.fleets, l.report)
	first := map[string]*Fleet{}
	for _, f := range l.fleets {
		identity := fmt.Sprint(f.Platform(), " ", f.Scope(), " ", f.Name, " ", f.Access().Account)
		if earlier := first[identity]; earlier != nil {
			l.report.Errorf(f.Source.At("name"), "fleet %q in %s is repeated; it was first given at %s. A fleet is one document",
				f.Name, f.Scope(), earlier.Source.At("name"))
		}
		first[identity] = f
	}
	return l.fleets, l.report
}

func (l *loader) readPath(path string, stdin io.Reader) {
	if path == "-" {
		l.read("<stdin>", stdin)
		return
	}
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		l.readFile(path)
		return
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		l.fileError(path, err)
		return
	}
	entries = slices.DeleteFunc(entries, func(e fs.DirEntry) bool {
		extension := strings.ToLower(filepath.Ext(e.Name()))
		return e.IsDir() || strings.HasPrefix(e.Name(), ".") || !slices.Contains([]string{".yaml", ".yml", ".json"}, extension)
	})
	if len(entries) == 0 {
		l.fileError(path, errors.New("the folder has no .yaml, .yml or .json file"))
	}
	for _, entry := range entries {
		l.readFile(filepath.Join(path, entry.Name()))
	}
}

func (l *loader) readFile(path string) {
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) && path == DefaultFile {
		err = errors.New("no such file; name one with -f, or have `drover init` write one")
	}
	if err != nil {
		l.fileError(path, err)
		return
	}
	defer f.Close() //nolint:errcheck // only read
	l.read(path, f)
}

func (l *loader) read(name string, r io.Reader) {
	if l.files[filepath.Clean(name)] {
		return
	}
	l.files[filepath.Clean(name)] = true
	if f := l.decodeText(name, r); f != nil {
		l.parse(f)
	}
}

// decodeText returns nil for a file that cannot be read.
func (l *loader) decodeText(name string, r io.Reader) *file {
	data, err := readLimited(r)
	if err == nil {
		data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	}
	if err != nil {
		l.fileError(name, err)
		return nil
	}
	// Files that were concatenated may each bring a byte-order mark.
	text := strings.ReplaceAll(string(respellJSON(data)), "\n\ufeff", "\n")
	return &file{name: name, dir: filepath.Dir(name), text: text, keyFiles: l.keyFiles}
}

func readLimited(r io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(r, MaxBytes+1))
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("the file is larger than %d MiB", MaxBytes>>20)
	}
	return data, err
}

func (l *loader) fileError(name string, err error) {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	l.report.Errorf(Source{file: &file{name: name}}, "%v", err)
}
