package safefs

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Holder says who may put names into a folder.
type Holder struct {
	ID
	Mode     uint32
	UID, GID int
}

func trustedUser(uid int) bool { return uid == 0 || uid == os.Geteuid() }

// shared is true if others than the owner and root may write. An ACL that lets a user write shows as the
// group's permission.
func (h Holder) shared() bool {
	return h.Mode&0o002 != 0 || h.Mode&0o020 != 0 && h.GID != 0 && h.GID != os.Getegid()
}

// trustedTarget reads a link that is safe to follow. Owning the link is not enough: whoever may write
// in its folder can rename another of root's links into its place, unless the folder is sticky.
func (e Entry) trustedTarget() (string, error) {
	var reason string
	switch {
	case !trustedUser(e.UID):
		reason = fmt.Sprintf("it belongs to user %d", e.UID)
	case !trustedUser(e.Parent.UID):
		reason = fmt.Sprintf("its folder belongs to user %d", e.Parent.UID)
	case e.Parent.shared() && (e.Parent.Mode&unix.S_ISVTX == 0 || e.Links > 1):
		reason = "others may write in its folder"
	default:
		return e.ReadLink()
	}
	return "", fmt.Errorf("the link %s is not followed: %w (%s); name its target in the policy instead", e.Path, ErrUntrusted, reason)
}

// CheckHardLinks refuses an object with several names, if this name could have been made by someone who
// does not own the object. Reading or altering it would reach a file elsewhere. Removing the name is safe.
func (e Entry) CheckHardLinks() error {
	if e.Links < 2 || e.Type == Folder || !e.Parent.shared() && (e.Parent.UID == e.UID || trustedUser(e.Parent.UID)) {
		return nil
	}
	return fmt.Errorf("%s is a hard link to a file with %d names, and %w; remove it, or exclude it from the rule",
		e.Path, e.Links, ErrUntrusted)
}
