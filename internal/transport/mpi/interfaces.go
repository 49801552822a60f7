package mpi

import (
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

const (
	includeInterfaces = "OMPI_MCA_btl_tcp_if_include"
	excludeInterfaces = "OMPI_MCA_btl_tcp_if_exclude"
	excludedByDefault = "127.0.0.1/8,sppp"
)

// localBridge matches the bridges of Docker, Podman and libvirt. They have the same address on every host, so a rank
// that tries to reach another host through one reaches its own, and waits for ever.
var localBridge = regexp.MustCompile(`^((docker|podman|cni-podman|virbr)\d+|br-[0-9a-f]{12})$`)

// avoidLocalBridges keeps Open MPI's TCP off such bridges, unless the user or the site has chosen interfaces.
// maps is the process's memory map, which shows where Open MPI is installed.
func avoidLocalBridges(maps string) error {
	interfaces, _ := net.Interfaces() // If they cannot be listed, Open MPI is left to its own choice.
	excluded := []string{excludedByDefault}
	for _, i := range interfaces {
		if i.Flags&net.FlagUp != 0 && localBridge.MatchString(i.Name) {
			excluded = append(excluded, i.Name)
		}
	}
	if len(excluded) == 1 || interfacesAreChosen(maps) {
		return nil
	}
	return os.Setenv(excludeInterfaces, strings.Join(excluded, ","))
}

// interfacesAreChosen reports whether a variable or a file may already choose interfaces. Our list would replace the
// user's list to exclude, and Open MPI refuses to start with a list of each kind.
func interfacesAreChosen(maps string) bool {
	variables := []string{
		includeInterfaces, excludeInterfaces,
		// These name further files of settings, which Open MPI finds by rules of its own.
		"OMPI_MCA_mca_base_param_files", "OMPI_MCA_mca_param_files",
		"OMPI_MCA_mca_base_param_file_prefix", "OMPI_MCA_mca_base_envar_file_prefix",
	}
	return slices.ContainsFunc(variables, isSet) || slices.ContainsFunc(settingsFiles(maps), choosesInterfaces)
}

// settingsFiles lists the files in which the user and the site may keep Open MPI's settings.
func settingsFiles(maps string) []string {
	folders := []string{"/etc/openmpi*", os.Getenv("OPAL_SYSCONFDIR"), os.Getenv("OPAL_PREFIX") + "/etc"}
	for _, library := range mappedLibrary.FindAllStringSubmatch(maps, -1) {
		folders = append(folders, filepath.Dir(library[1])+"/etc")
	}
	files := []string{os.Getenv("HOME") + "/.openmpi/mca-params.conf"}
	for _, folder := range folders {
		found, _ := filepath.Glob(folder + "/openmpi-mca-params*.conf")
		files = append(files, found...)
	}
	return files
}

var interfaceSetting = regexp.MustCompile(`(?m)^[^#\n]*\bbtl_tcp_if_(in|ex)clude\b`)

func choosesInterfaces(file string) bool {
	text, _ := os.ReadFile(file)
	return interfaceSetting.Match(text)
}
