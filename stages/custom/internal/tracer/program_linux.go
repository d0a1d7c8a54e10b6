//go:build amd64 || arm64

package tracer

import (
	"bytes"
	"encoding/binary"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/ngpipe/ngpipe/pipeline/reads"
)

// A program is what the helper knows of the one that is running, with its children.
type program struct {
	// folder is where it started, which holds only what its key covers.
	folder   string
	recorder reads.Recorder
	obstacle string
	// hasLinks says that it has made a symbolic link, by which a path in its folder may lead out.
	hasLinks bool
	// hasMoved says that one of its processes has changed its current folder, which must then be asked for.
	hasMoved bool
}

// buffer takes what is read from a task. The helper has one thread.
var buffer [unix.PathMax]byte

func (p *program) note(task int, info *callInfo) {
	c := calls[info.number]
	if info.architecture != architecture {
		c = call{obstacle: "it runs a program for another architecture"}
	}
	if p.folder == "" { // Go is preparing the process, and the first call to stop it takes it to its folder
		p.folder = readText(task, info.arguments[0])
		return
	}
	p.obstacle = c.obstacle
	p.hasLinks = p.hasLinks || c.links
	p.hasMoved = p.hasMoved || c.moves
	for _, argument := range c.paths {
		path := p.pathOf(task, info, argument)
		if path == "" {
			continue
		}
		use := argument.use
		if use == 0 {
			use = useOfFlags(flagsOf(task, info, argument.index+1))
		}
		p.use(path, use)
		if c.runs {
			p.run(path)
		}
	}
}

func (p *program) use(path string, use reads.Use) {
	if p.hasLinks && reads.Within(p.folder, path) {
		path = followLinks(path)
	}
	if !reads.Within(p.folder, path) {
		p.recorder.Note(path, use)
	}
}

// followLinks resolves as much of a path as exists.
func followLinks(path string) string {
	if resolved, err := filepath.EvalSymlinks(path); err == nil {
		return resolved
	}
	return filepath.Join(followLinks(filepath.Dir(path)), filepath.Base(path))
}

// run notes the interpreters that the kernel opens by itself, and a program that would be denied its privileges.
func (p *program) run(path string) {
	info, err := os.Stat(path)
	if err != nil {
		return
	}
	_, lacksCapabilities := unix.Getxattr(path, "security.capability", nil)
	if info.Mode().IsRegular() && (info.Mode()&(fs.ModeSetuid|fs.ModeSetgid) != 0 || lacksCapabilities == nil) {
		p.obstacle = "it runs " + path + ", which has privileges of its own"
	}
	for _, words := range Interpreters(path) {
		p.use(filepath.Clean(words[0]), reads.Opened)
	}
}

func flagsOf(task int, info *callInfo, index int) uint64 {
	if info.number != unix.SYS_OPENAT2 {
		return info.arguments[index]
	}
	var how [8]byte
	copy(how[:], readMemory(task, info.arguments[index], buffer[:len(how)]))
	return binary.NativeEndian.Uint64(how[:])
}

// pathOf returns the absolute form of a call's path, or "" if it has none.
func (p *program) pathOf(task int, info *callInfo, argument pathArgument) string {
	path := readText(task, info.arguments[argument.index])
	if path == "" {
		return ""
	}
	if path[0] != '/' {
		descriptor := int32(unix.AT_FDCWD)
		if argument.at {
			descriptor = int32(info.arguments[argument.index-1])
		}
		folder := p.folder
		if p.hasMoved || descriptor != unix.AT_FDCWD {
			folder = folderOf(task, descriptor)
		}
		if !filepath.IsAbs(folder) {
			return ""
		}
		path = folder + "/" + path
	}
	return clean(path)
}

// clean is filepath.Clean, but takes ".." after a link to the parent of its target, as the kernel does.
// Other links stay in the path, so that it is noticed when they are pointed elsewhere.
func clean(path string) string {
	for {
		before, after, found := strings.Cut(path+"/", "/../")
		if !found {
			return filepath.Clean(path)
		}
		before = filepath.Clean(before + "/")
		if info, err := os.Lstat(before); err != nil {
			return before
		} else if info.Mode()&fs.ModeSymlink != 0 {
			before = followLinks(before)
		}
		path = filepath.Dir(before) + "/" + after
	}
}

func folderOf(task int, descriptor int32) string {
	link := "/proc/" + strconv.Itoa(task) + "/cwd\x00"
	if descriptor != unix.AT_FDCWD {
		link = "/proc/" + strconv.Itoa(task) + "/fd/" + strconv.Itoa(int(descriptor)) + "\x00"
	}
	size, _, errno := unix.RawSyscall6(unix.SYS_READLINKAT, 0, uintptr(unsafe.Pointer(unsafe.StringData(link))), uintptr(unsafe.Pointer(&buffer)), uintptr(len(buffer)), 0, 0)
	if errno != 0 {
		return ""
	}
	return string(buffer[:size])
}

// usualPath is as much as is read of a path at first.
const usualPath = 256

func readText(task int, address uint64) string {
	for _, size := range []int{usualPath, len(buffer)} {
		if text, _, ends := bytes.Cut(readMemory(task, address, buffer[:size]), []byte{0}); ends {
			return string(text)
		}
	}
	return ""
}

// readMemory returns as much as could be read, which ends before the first page that is not there.
func readMemory(task int, address uint64, into []byte) []byte {
	local, remote := unix.Iovec{Base: &into[0], Len: uint64(len(into))}, unix.RemoteIovec{Base: uintptr(address), Len: len(into)}
	size, _, errno := unix.RawSyscall6(unix.SYS_PROCESS_VM_READV, uintptr(task), uintptr(unsafe.Pointer(&local)), 1, uintptr(unsafe.Pointer(&remote)), 1, 0)
	if errno != 0 {
		return nil
	}
	return into[:size]
}
