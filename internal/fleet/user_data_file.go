package fleet

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// These errors refuse files that a fleet file may not name. A fleet file may come from a pull request, and must not be able to make CI
// print or upload its credentials.
var (
	errOutside = errors.New("it lies outside the fleet file's repository (or its folder, if it is in no repository); allow another folder with --user-data-root")
	errInGit   = errors.New("it lies in .git, which may hold credentials")
	errSpecial = errors.New("it is not a regular file")
)

// readUserData loads a group's userDataFile into UserData. No message quotes the path, because the user may have pasted
// secret boot data in its place.
func (l *loader) readUserData(g *Group) {
	path := g.UserDataFile
	if strings.Contains(path, "\n") {
		l.report.Errorf(g.UserDataSource(), "userDataFile is a path; the text itself goes under userData")
		return
	}
	dir := g.UserDataSource().file.dir
	if !filepath.IsAbs(path) {
		path = filepath.Join(dir, path)
	}
	root := repositoryOf(g.Fleet.Source.file.dir)
	key := [2]string{root, path}
	if l.userData[key] == nil {
		l.report.Included = append(l.report.Included, path)
		data, err := readInside(append([]string{root}, l.userDataRoots...), path)
		if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
			err = pathErr.Err
		}
		if err != nil {
			l.report.Errorf(g.UserDataSource(), "cannot read userDataFile: %v", err)
			return
		}
		if l.userData[key] = new(string(data)); len(data) == 0 {
			l.report.Warnf(g.UserDataSource(), "userDataFile is empty, so the machines get no user data")
		}
	}
	if l.fileValues += len(*l.userData[key]) / bytesPerValue; l.fileValues > MaxValues {
		l.report.Errorf(g.UserDataSource(), "the groups' user data comes to more than %d MB", MaxValues*bytesPerValue/1_000_000)
		return
	}
	g.UserData = l.userData[key]
}

// repositoryOf returns the nearest folder with a .git in it, or else dir itself.
func repositoryOf(dir string) string {
	above, err := filepath.Abs(dir)
	for ; err == nil; above = filepath.Dir(above) {
		if _, err := os.Lstat(filepath.Join(above, ".git")); err == nil {
			return above
		} else if above == filepath.Dir(above) {
			break
		}
	}
	return dir
}

// readInside reads a regular file. Once its symbolic links are followed, the file must be inside one of the roots and outside .git.
func readInside(roots []string, path string) ([]byte, error) {
	resolved, missing := resolve(path)
	for _, root := range roots {
		root, _ = resolve(root) // a missing root needs no error of its own
		inside, err := filepath.Rel(root, resolved)
		switch {
		case err != nil || !filepath.IsLocal(inside):
		case missing != nil:
			return nil, missing
		case slices.Contains(strings.Split(strings.ToLower(inside), string(filepath.Separator)), ".git"):
			return nil, errInGit
		default:
			return readRegular(root, inside)
		}
	}
	return nil, errOutside
}

// resolve returns the absolute path with symbolic links followed. On an error it still returns the path, resolved as far as possible.
func resolve(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return path, err
	}
	resolved, err := filepath.EvalSymlinks(path)
	if err != nil && path != filepath.Dir(path) {
		above, _ := resolve(filepath.Dir(path))
		return filepath.Join(above, filepath.Base(path)), err
	}
	return resolved, err
}

func readRegular(dir, name string) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close() //nolint:errcheck // only read
	// Check the file's type first, because opening a named pipe would block until it has a writer.
	if info, err := root.Stat(name); err != nil || !info.Mode().IsRegular() {
		return nil, cmp.Or(err, errSpecial)
	}
	f, err := root.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close() //nolint:errcheck // only read
	return readLimited(f)
}
