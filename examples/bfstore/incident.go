package main

import (
	"fmt"

	"github.com/lazaret-dlq/lazaret"
)

// The size of the incident that the reader is left with.
const lostConfirmations, lostPayments, staleAddresses = 300, 3, 12

// leaveIncident rolls the notification consumer back by mistake, lets orders come in, and then mends it.
func (s *story) leaveIncident() {
	send := func(queue, subject string, order int, fields string) {
		s.sent++
		s.check(s.bus.send(s.ctx, queue, fmt.Sprint("event-", 100+s.sent), subject, fmt.Sprintf(`{"order_id":"order-%d",%s}`, 6000+order, fields)))
	}
	fixed := s.shop.notifier.Swap(new(firstRelease))
	for order := range 3 * lostConfirmations {
		address := `"Trieste"`
		if order%3 == 2 {
			address = fmt.Sprintf(`{"street":"%d Quay St","city":"Trieste"}`, order)
		}
		send("notifications", "OrderConfirmed", order, `"delivery_address":`+address)
	}
	for order := range lostPayments {
		send("payments", "PaymentRequested", order, fmt.Sprintf(`"cents":%d`, 1990+500*order))
	}
	for order := range staleAddresses {
		send("addresses", "AddressChanged", order, `"version":3,"city":"Padua"`)
		send("addresses", "AddressChanged", order, `"version":4,"city":"Venice"`)
		send("addresses", "AddressChanged", order, `"version":2,"city":"Genoa"`)
	}
	open := 0
	s.until(func() (bool, error) {
		page, err := s.alice.Cases(s.ctx, lazaret.Filter{Open: true}, lazaret.Page{Limit: lazaret.MaxPage})
		open = len(page.Items)
		return open == lostConfirmations+lostPayments+staleAddresses, err
	})
	s.shop.notifier.Store(fixed)
	s.say("\nYour turn: %d messages have died, most of them while notifications was rolled back to %s. %s is deployed again.", open, firstRelease, *fixed)
}
