package onesim

// The actions that history records name.
const (
	actionNone           = 0
	actionMigrate        = 1
	actionLiveMigrate    = 2
	actionUndeploy       = 5
	actionUndeployHard   = 6
	actionStop           = 9
	actionSuspend        = 10
	actionDelete         = 13
	actionDeleteRecreate = 14
	actionPoweroff       = 19
	actionPoweroffHard   = 20
	actionDiskAttach     = 21
	actionDiskDetach     = 22
	actionNICAttach      = 23
	actionNICDetach      = 24
	actionTerminate      = 27
	actionTerminateHard  = 28
	actionDiskResize     = 29
	actionResize         = 35
	actionAliasAttach    = 46
	actionAliasDetach    = 47
	actionPoweroffMove   = 48
	actionNICUpdate      = 51
)

// actor is who asked for an action, and in which request.
type actor struct{ uid, gid, request int }

var nobody = actor{-1, -1, -1}

func (r *request) actor() actor { return actor{r.caller.id, r.caller.gid, r.serial} }

// placement is where a VM runs, and whether the scheduler or a user chose that.
type placement struct {
	hostID, clusterID, datastoreID int
	hostname, hypervisor, transfer string
	planID, planAction             int
}

type period struct{ start, end int }

func (p *period) open() { p.start = now() }

func (p *period) close() {
	if p.start != 0 && p.end == 0 {
		p.end = now()
	}
}

type record struct {
	placement
	whole, prolog, running, epilog period
	action                         int
	by                             actor
}

func (v *vm) last() *record { return v.history[len(v.history)-1] }

func (v *vm) addRecord(where placement) *record {
	next := &record{placement: where, by: nobody}
	next.whole.open()
	v.history = append(v.history, next)
	return next
}

func (h *record) mark(action int, by actor) { h.action, h.by = action, by }

func (h *record) close() {
	for _, p := range []*period{&h.whole, &h.prolog, &h.running, &h.epilog} {
		p.close()
	}
}

// turnPage ends the current record with an action and continues in the same place.
func (v *vm) turnPage(action int, by actor) {
	previous := v.last()
	earlier, halted := previous.action, previous.running.end != 0
	previous.mark(action, by)
	previous.close()
	next := v.addRecord(previous.placement)
	next.action = earlier
	if next.running.open(); halted {
		next.running.close()
	}
}

func (v *vm) writeHistory(w *writer, from int, write func(*record, *writer)) {
	if len(v.history) == 0 {
		w.raw("<HISTORY_RECORDS/>")
		return
	}
	w.raw("<HISTORY_RECORDS>")
	for seq := from; seq < len(v.history); seq++ {
		w.printf("<HISTORY><OID>%d</OID><SEQ>%d</SEQ>", v.id, seq)
		write(v.history[seq], w)
		w.raw("</HISTORY>")
	}
	w.raw("</HISTORY_RECORDS>")
}

func (h *record) write(w *writer, of release) {
	w.printf("<HOSTNAME>%s</HOSTNAME><HID>%d</HID><CID>%d</CID><STIME>%d</STIME><ETIME>%d</ETIME>",
		h.hostname, h.hostID, h.clusterID, h.whole.start, h.whole.end)
	w.cdata("VM_MAD", h.hypervisor)
	w.cdata("TM_MAD", h.transfer)
	if w.printf("<DS_ID>%d</DS_ID>", h.datastoreID); of >= release70 {
		w.printf("<PLAN_ID>%d</PLAN_ID><ACTION_ID>%d</ACTION_ID>", h.planID, h.planAction)
	}
	w.printf("<PSTIME>%d</PSTIME><PETIME>%d</PETIME>"+
		"<RSTIME>%d</RSTIME><RETIME>%d</RETIME><ESTIME>%d</ESTIME><EETIME>%d</EETIME>"+
		"<ACTION>%d</ACTION><UID>%d</UID><GID>%d</GID><REQUEST_ID>%d</REQUEST_ID>",
		h.prolog.start, h.prolog.end, h.running.start, h.running.end,
		h.epilog.start, h.epilog.end, h.action, h.by.uid, h.by.gid, h.by.request)
}

func (h *record) writeShort(w *writer) {
	w.cdata("HOSTNAME", h.hostname)
	w.printf("<HID>%d</HID><CID>%d</CID><DS_ID>%d</DS_ID>", h.hostID, h.clusterID, h.datastoreID)
	w.cdata("VM_MAD", h.hypervisor)
	w.cdata("TM_MAD", h.transfer)
	w.printf("<ACTION><![CDATA[%d]]></ACTION>", h.action)
}
