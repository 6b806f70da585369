// Package event defines the payloads of evidence format 1.
//
// A payload's JSON is frozen once released. Decoding is strict: an unknown type
// or key, a repeated key and invalid UTF-8 are all errors, so that two readers
// never find different meanings in the same bytes.
package event

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"example.com/docket/ledger/chain"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// Format is the version of the evidence that this package reads and writes.
const Format = 1

// A Payload is the data of one type of event. It is always a pointer.
type Payload interface {
	Type() string
}

// An Event is a decoded line.
type Event struct {
	chain.Head
	Run   string
	Time  time.Time
	Actor string
	Data  Payload
}

func factory[T any, P interface {
	*T
	Payload
}]() Payload {
	return P(new(T))
}

var factories = func() map[string]func() Payload {
	byType := map[string]func() Payload{}
	for _, f := range []func() Payload{
		factory[RunOpened], factory[RunPaused], factory[RunResumed], factory[RunRepaired],
		factory[RunFailed], factory[RunCompleted], factory[RunCancelled],
		factory[PauseRequested], factory[CancelRequested],
		factory[ChangeAdopted], factory[ChangeSetAside], factory[WorkspacePrepared],
		factory[AttemptStarted], factory[AttemptFinished], factory[EffectRefused],
		factory[PacketGiven], factory[ModelCalled], factory[ModelAnswered], factory[ProviderDropped],
		factory[EffectStarted], factory[EffectFinished],
		factory[ProgramLaunched], factory[ProgramAttached], factory[ConnectionRequested],
		factory[PromptObserved], factory[CallObserved], factory[ResultObserved], factory[TreeObserved],
		factory[TerminalOpened], factory[TerminalObserved], factory[TerminalDropped], factory[TerminalClosed],
		factory[ArtifactsScanned], factory[ArtifactDelivered], factory[ArtifactRefused],
		factory[WorkRequested], factory[WorkInherited], factory[RunRested], factory[StepClaimed], factory[StepAdvanced],
		factory[SettlementRequested], factory[AttemptSettled],
		factory[ApprovalRequested], factory[ApprovalGranted], factory[ApprovalRejected],
		factory[BundleExported], factory[ChangeApplied], factory[WorktreeRemoved],
		factory[HoldPlaced], factory[HoldReleased], factory[RunPruned],
		factory[KeyRotated], factory[KeyRevoked],
	} {
		byType[f().Type()] = f
	}
	return byType
}()

// Types lists every event type, sorted.
func Types() []string { return slices.Sorted(maps.Keys(factories)) }

var (
	strict      = json.RejectUnknownMembers(true)
	lenientText = json.JoinOptions(json.Deterministic(true), jsontext.AllowInvalidUTF8(true))
)

// Encode returns the JSON of a payload. Bytes that are not UTF-8, as in some file
// names, become U+FFFD.
func Encode(p Payload) ([]byte, error) {
	data, err := json.Marshal(p, lenientText)
	if err != nil {
		return nil, fmt.Errorf("encode %s: %w", p.Type(), err)
	}
	return data, nil
}

// Decode returns the payload that data holds.
func Decode(eventType string, data []byte) (Payload, error) {
	create := factories[eventType]
	if create == nil {
		return nil, fmt.Errorf("unknown event type %q", eventType)
	}
	p := create()
	if err := json.Unmarshal(data, p, strict); err != nil {
		return nil, fmt.Errorf("%s: %w", eventType, err)
	}
	return p, nil
}

// A Blob is stored content that an event names.
type Blob struct {
	SHA256 chain.Hash
	Size   int64
	// Transcript marks what was said or printed, which an export may withhold.
	Transcript bool
}

// Blobs returns the blobs that p names.
func Blobs(p Payload) []Blob {
	switch p := p.(type) {
	case *AttemptStarted:
		return transcripts(p.Prompt)
	case *ArtifactRefused:
		return transcripts(p.Input)
	case *ArtifactsScanned, *ArtifactDelivered, *WorkInherited:
		return artifactBlobs(p)
	case *AttemptFinished:
		return append(transcripts(p.Stdout, p.Stderr), p.Terminal.blobs()...)
	case *ModelCalled:
		return transcripts(p.Text)
	case *ModelAnswered:
		return transcripts(p.Body)
	case *PacketGiven:
		var blobs []Blob
		for _, file := range p.Files {
			blobs = append(blobs, transcripts(file.Content)...)
		}
		return blobs
	case *EffectStarted:
		return transcripts(p.Input)
	case *EffectFinished:
		return transcripts(p.Output)
	case *TerminalObserved:
		return transcripts(p.Input, p.Output, p.Screen)
	case *PromptObserved:
		return transcripts(p.Text)
	case *CallObserved:
		return transcripts(p.Input)
	case *ResultObserved:
		return transcripts(p.Output)
	case *RunCompleted:
		blobs := make([]Blob, len(p.Outputs))
		for i, output := range p.Outputs {
			blobs[i] = Blob{SHA256: output.SHA256, Size: output.Size}
		}
		return blobs
	}
	return nil
}

func transcripts(streams ...*Stream) (blobs []Blob) {
	for _, stream := range streams {
		if stream != nil {
			blobs = append(blobs, Blob{SHA256: stream.SHA256, Size: stream.Size, Transcript: true})
		}
	}
	return blobs
}
