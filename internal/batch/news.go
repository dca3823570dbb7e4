package batch

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fleet/fleet/internal/job"
	"github.com/fleet/fleet/internal/mesh/route"
	"github.com/fleet/fleet/internal/spool"
)

// All that is here needs the batch's lock.

// newsNow returns what a host needs to tell of the batch's end. firstThatCounts returns a task's value in Open.
func (b *batch) newsNow(firstThatCounts func(*task) (number int, runsAgain bool)) job.BatchNews {
	news := job.BatchNews{ID: job.NewID(), To: b.notify, Name: b.file.Name, Project: b.config.Project, Open: map[string]int{}}
	for _, t := range b.tasks {
		number, runsAgain := firstThatCounts(t)
		if state := b.dispatcher.describe(t).State; state.Ended() && !runsAgain {
			news.Ended.Count(state)
		} else {
			news.Open[t.id] = number
		}
	}
	return news
}

// planNews sets what the spools are to be told. Without anybody to tell, an earlier client's order stands, but for a fresh start.
func (b *batch) planNews() {
	if b.notify.IsZero() {
		if b.Fresh {
			b.newsOrder = new(spool.News)
		}
		return
	}
	news := b.newsNow(func(t *task) (seq int, runsAgain bool) {
		last := b.ledger.last(t.id)
		switch last {
		case nil:
			return 0, false
		case t.again:
			return last.Entry.Seq + 1, true
		}
		return last.Entry.Seq, false
	})
	if len(news.Open) > 0 {
		b.newsOrder = &spool.News{Version: spool.NewsVersion, BatchNews: news}
		b.listSpoolsInNews()
	}
}

// noteNewsPlace records how other hosts find the spool.
func (s *batchHost) noteNewsPlace() {
	s.sentNews = nil
	s.newsPlace = s.place(spool.NewsDir(s.session.Dir, s.session.ID))
	s.batch.listSpoolsInNews()
}

// place returns a folder of the host, as other hosts look for it.
func (s *batchHost) place(dir string) route.Place {
	session := s.session
	hostname := strings.TrimPrefix(session.Host, session.Name.Login+"@")
	return route.NewPlace(dir, session.Name.Login, hostname, session.Address, s.target.Host)
}

func (b *batch) listSpoolsInNews() {
	if b.newsOrder == nil || len(b.newsOrder.Open) == 0 {
		return
	}
	order := *b.newsOrder
	order.Spools = nil
	for _, s := range b.batchHosts {
		if s.spoolID != "" {
			order.Spools = append(order.Spools, spool.NewsSpool{ID: s.spoolID, Place: s.newsPlace})
		}
	}
	slices.SortFunc(order.Spools, func(x, y spool.NewsSpool) int { return cmp.Compare(x.ID, y.ID) })
	b.newsOrder = &order
}

// concludeNews has one host tell of an end that this client has seen, since the hosts may not reach each other.
// It reports whether that makes new orders.
func (b *batch) concludeNews() bool {
	if b.newsOrder == nil || len(b.newsOrder.Open) == 0 {
		return false
	}
	news := b.newsNow(func(*task) (int, bool) { return 0, false })
	notifier := slices.IndexFunc(b.batchHosts, func(s *batchHost) bool { return s.session != nil && s.full == nil })
	if len(news.Open) > 0 || notifier < 0 {
		return false
	}
	b.newsOrder = &spool.News{Version: spool.NewsVersion, BatchNews: news}
	b.notifier = b.batchHosts[notifier]
	return true
}

// lacksNews reports whether the host has yet to get the latest order.
func (s *batchHost) lacksNews() bool {
	return s.session != nil && s.full == nil && s.sentNews != s.batch.newsOrder
}

func (s *batchHost) orderNews(orders *spool.Orders) {
	b := s.batch
	if !s.lacksNews() {
		return
	}
	s.sentNews = b.newsOrder
	orders.News = new(spool.News)
	if b.notifier == nil || b.notifier == s {
		*orders.News = *b.newsOrder
		orders.News.To.Host = s.target.Name
	}
}
