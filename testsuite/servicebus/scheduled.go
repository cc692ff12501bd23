package servicebus

import "github.com/lazaret-dlq/lazaret/broker/servicebus/wire"

const annotationScheduled = "x-opt-scheduled-enqueue-time"

// Scheduled returns how many messages of a queue or a topic are waiting for their time.
func (s *Server) Scheduled(name string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if entity := s.entity(name); entity != nil {
		return len(entity.scheduled)
	}
	return 0
}

func (s *Server) activateScheduled() {
	now := s.now()
	for _, entity := range s.entities {
		var later []wire.Message
		for _, message := range entity.scheduled {
			if message.Annotations.Get(annotationScheduled).Time().After(now) {
				later = append(later, message)
			} else {
				entity.activate(message)
			}
		}
		entity.scheduled = later
	}
}
