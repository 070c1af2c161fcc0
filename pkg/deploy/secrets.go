package deploy

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/jonboulle/clockwork"
)

const (
	secretLifetime = 10 * time.Minute
	secretTimeout  = 2 * time.Second
)

// Secrets reads the deployment's one JSON secret, on first use and again now
// and then, so that a rotated key needs no redeployment.
type Secrets struct {
	env    Env
	client func() *secretsmanager.Client
	clock  clockwork.Clock

	mu     sync.Mutex
	values Env
	readAt time.Time
}

// NewSecrets makes no call.
func NewSecrets(env Env, sdk aws.Config, clock clockwork.Clock) *Secrets {
	client := sync.OnceValue(func() *secretsmanager.Client { return secretsmanager.NewFromConfig(sdk) })
	return &Secrets{env: env, client: client, clock: clock}
}

// Get returns the environment's value if the variable is set, even to nothing,
// and otherwise the secret's. A key that is in neither is "".
func (s *Secrets) Get(ctx context.Context, name Variable) (string, error) {
	if value, set := s.env[name]; set || s.env[SecretID] == "" {
		return value, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.values == nil || s.clock.Since(s.readAt) > secretLifetime {
		values, err := s.read(ctx)
		if err == nil {
			s.values = values
		} else if s.values == nil {
			return "", err
		}
		// After a failed refresh the last values serve: they are very likely still right.
		s.readAt = s.clock.Now()
	}
	return strings.TrimSpace(s.values[name]), nil
}

func (s *Secrets) read(ctx context.Context) (Env, error) {
	ctx, cancel := context.WithTimeout(ctx, secretTimeout)
	defer cancel()
	id := s.env[SecretID]
	secret, err := s.client().GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &id})
	if err != nil {
		return nil, fmt.Errorf("read secret %s: %w", id, err)
	}
	values := Env{}
	if json.Unmarshal([]byte(aws.ToString(secret.SecretString)), &values) != nil || values == nil {
		// The decoder's error can quote the secret, so it is left out.
		return nil, fmt.Errorf("secret %s is not a JSON object of strings", id)
	}
	return values, nil
}

// InngestKey reads the workflow engine's signing key.
func (s *Secrets) InngestKey(ctx context.Context) (string, error) { return s.Get(ctx, InngestKey) }

// VoiceKey reads one ElevenLabs account's API key.
func (s *Secrets) VoiceKey(ctx context.Context, account string) (string, error) {
	return s.Get(ctx, VoiceKey(account))
}
