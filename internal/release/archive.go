package main

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"
)

// archive returns the name and content of a target's archive, which unpacks into
// a folder of the same name.
func (r release) archive(ctx context.Context, t target, common []file) (string, []byte, error) {
	flags, err := r.embedLibrary(ctx, t)
	if err != nil {
		return "", nil, err
	}
	path, err := r.build(ctx, t, flags...)
	if err != nil {
		return "", nil, err
	}
	program, err := os.ReadFile(path)
	if err != nil {
		return "", nil, err
	}
	notices, err := r.notices(ctx, t)
	if err != nil {
		return "", nil, err
	}
	files := slices.Concat(common, []file{{t.program(), program, true}, {"THIRD_PARTY_NOTICES.txt", notices, false}})
	slices.SortFunc(files, func(a, b file) int { return cmp.Compare(a.path, b.path) })

	suffix, pack := ".tar.gz", packTar
	if t.os == "windows" {
		suffix, pack = ".zip", packZip
	}
	folder := "kernspan_" + r.version + "_" + t.os + "_" + t.arch
	var b bytes.Buffer
	err = pack(&b, folder, files, r.time)
	return folder + suffix, b.Bytes(), err
}

func (f file) mode() fs.FileMode {
	if f.executable {
		return 0o755
	}
	return 0o644
}

func packTar(w io.Writer, folder string, files []file, modified time.Time) error {
	compressed := gzip.NewWriter(w)
	archive := tar.NewWriter(compressed)
	for _, f := range files {
		header := &tar.Header{Name: folder + "/" + f.path, Size: int64(len(f.content)), Mode: int64(f.mode()), ModTime: modified}
		if err := archive.WriteHeader(header); err != nil {
			return err
		}
		if _, err := archive.Write(f.content); err != nil {
			return err
		}
	}
	return cmp.Or(archive.Close(), compressed.Close())
}

func packZip(w io.Writer, folder string, files []file, modified time.Time) error {
	archive := zip.NewWriter(w)
	for _, f := range files {
		header := &zip.FileHeader{Name: folder + "/" + f.path, Method: zip.Deflate, Modified: modified}
		header.SetMode(f.mode())
		entry, err := archive.CreateHeader(header)
		if err != nil {
			return err
		}
		if _, err := entry.Write(f.content); err != nil {
			return err
		}
	}
	return archive.Close()
}
