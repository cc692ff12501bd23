package sqs

import (
	"cmp"
	"errors"
	"net/url"
	"path"
	"regexp"
	"strings"
)

var (
	queueName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,80}(\.fifo)?$`)
	// publicSite matches the present and the legacy addresses of SQS.
	publicSite = regexp.MustCompile(`^https://(sqs\.[a-z0-9-]+|([a-z0-9-]+\.)?queue)\.amazonaws\.com(\.cn)?$`)
	// siteRegion also finds the region of FIPS, dual-stack and VPC endpoints.
	siteRegion = regexp.MustCompile(`[/.]sqs(?:-fips)?\.([a-z]+(?:-[a-z]+)+-\d+)\.|/([a-z0-9-]+)\.queue\.amazonaws\.`)
)

// queueURL is a queue's URL in parts: site, account and name.
type queueURL struct {
	// site is the scheme and the host.
	site string
	// account is the path up to the name, with both its slashes.
	account string
	name    string
}

func parseQueueURL(text string) (queueURL, error) {
	parsed, err := url.Parse(text)
	// An escape would come out decoded, as the URL of something else.
	if err == nil && (parsed.Scheme == "https" || parsed.Scheme == "http") && parsed.Host != "" && parsed.User == nil && !strings.Contains(text, "%") {
		if account, name := path.Split(parsed.Path); queueName.MatchString(name) {
			return queueURL{site: parsed.Scheme + "://" + parsed.Host, account: account, name: name}, nil
		}
	}
	return queueURL{}, errors.New("not of the form https://sqs.REGION.amazonaws.com/ACCOUNT/QUEUE")
}

func (u queueURL) String() string { return u.site + u.account + u.name }

func (u queueURL) isFIFO() bool { return strings.HasSuffix(u.name, ".fifo") }

func (u queueURL) isPublic() bool { return publicSite.MatchString(u.site) }

// region is empty where the host does not tell.
func (u queueURL) region() string {
	if match := siteRegion.FindStringSubmatch(u.site); match != nil {
		return cmp.Or(match[1], match[2])
	}
	return ""
}

// nameInARN returns the last part of an ARN.
func nameInARN(arn string) string { return arn[strings.LastIndex(arn, ":")+1:] }
