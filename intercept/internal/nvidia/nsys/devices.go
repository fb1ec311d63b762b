package nsys

import (
	"cmp"
	"maps"
	"slices"
)

// A numbering is a GPU's number within a machine or a process.
type numbering struct{ scope, number int64 }

// nameDevices finds each GPU's model. Records give CUDA's ordinal, which is not
// the id in the table of GPUs, and which CUDA_VISIBLE_DEVICES can make differ
// from process to process. The sources are tried from the newest to the oldest.
func (r *reader) nameDevices() error {
	ids, err := r.readGPUIDs()
	if err != nil {
		return err
	}
	byID, err := r.readModels("TARGET_INFO_GPU", "id")
	if err != nil {
		return err
	}
	byOrdinal, err := r.readModels("TARGET_INFO_GPU", "cuDevice")
	if err != nil {
		return err
	}
	oldest, err := r.readModels("TARGET_INFO_CUDA_GPU", "deviceId")
	if err != nil {
		return err
	}
	for key, t := range r.gpuTracks {
		var mapped string
		machine := key.process.machine()
		if id, ok := ids[numbering{scope: key.process.pid(), number: key.ordinal}]; ok {
			mapped = byID.of(machine, id)
		}
		t.Device.Name = cmp.Or(mapped, byOrdinal.of(machine, key.ordinal), oldest.of(machine, key.ordinal))
	}
	return nil
}

// readGPUIDs returns the id of the GPU behind each ordinal of each pid.
func (r *reader) readGPUIDs() (map[numbering]int64, error) {
	q := r.db.Select("TARGET_INFO_CUDA_DEVICE")
	pid := q.Column("pid")
	ordinal := q.Column("cudaId")
	id := q.Column("gpuId")
	q.Where("%v IS NOT NULL AND %v IS NOT NULL", ordinal, id)
	q.OrderBy(id)
	ids := map[numbering]int64{}
	err := q.Each(func() error {
		ids[numbering{scope: pid.Int(), number: ordinal.Int()}] = id.Int()
		return nil
	})
	return ids, err
}

// models holds the names of GPUs by machine and number. In a table that names no
// machine, machine 0 stands for all of them.
type models map[numbering]string

func (m models) of(machine, number int64) string {
	return cmp.Or(m[numbering{scope: machine, number: number}], m[numbering{scope: 0, number: number}])
}

func (r *reader) readModels(table, numberColumn string) (models, error) {
	q := r.db.Select(table)
	vm := q.Column("vmId")
	number := q.Column(numberColumn)
	name := q.Column("name")
	q.Where("%v IS NOT NULL", number)
	q.OrderBy(name)
	m := models{}
	err := q.Each(func() error {
		machine := globalID(vm.Int()).process().machine()
		m[numbering{scope: machine, number: number.Int()}] = name.Text()
		return nil
	})
	return m, err
}

// readGPUUsers returns, for each GPU of each machine, the devices by which processes have used it.
func (r *reader) readGPUUsers() (map[numbering][]deviceKey, error) {
	byProcess, err := r.readGPUIDs()
	if err != nil {
		return nil, err
	}
	byMachine, err := r.readMachineGPUIDs()
	if err != nil {
		return nil, err
	}
	used := map[deviceKey]bool{}
	for key := range r.gpuTracks {
		used[key.deviceKey] = true
	}
	users := map[numbering][]deviceKey{}
	for _, device := range slices.SortedFunc(maps.Keys(used), deviceKey.compare) {
		machine := device.process.machine()
		id, known := byProcess[numbering{scope: device.process.pid(), number: device.ordinal}]
		if !known {
			id, known = byMachine[numbering{scope: machine, number: device.ordinal}]
		}
		if !known {
			id = device.ordinal
		}
		gpu := numbering{scope: machine, number: id}
		users[gpu] = append(users[gpu], device)
	}
	return users, nil
}

// readMachineGPUIDs returns the id of the GPU behind each ordinal of each machine.
func (r *reader) readMachineGPUIDs() (map[numbering]int64, error) {
	q := r.db.Select("TARGET_INFO_GPU")
	vm := q.Column("vmId")
	ordinal := q.Column("cuDevice")
	id := q.Column("id")
	q.Where("%v IS NOT NULL AND %v IS NOT NULL", ordinal, id)
	q.OrderBy(id)
	ids := map[numbering]int64{}
	err := q.Each(func() error {
		machine := globalID(vm.Int()).process().machine()
		ids[numbering{scope: machine, number: ordinal.Int()}] = id.Int()
		return nil
	})
	return ids, err
}
