<?php
/**
 * Plugin Name: moderator
 * Description: Has your moderator server check each comment before it is published, and tells it what you approve, spam and trash.
 * Version: 1.0
 * Requires at least: 5.7
 * Requires PHP: 7.4
 * License: MIT
 *
 * It only carries messages: the server decides. Set MODERATOR_URL, MODERATOR_KEY and MODERATOR_SITE in wp-config.php.
 */

namespace Moderator;

defined( 'ABSPATH' ) || exit;

const TIMEOUT_SECONDS = 1; // For one request. WordPress allows no less.
const VISITOR_SECONDS = 0.5; // After this much waiting, a page load starts no other request.
const CRON_SECONDS    = 30; // The same for one run of the retries, which come each minute.
const CRON_COMMENTS   = 1000; // About as many as that time allows.
const PUBLIC_TYPES    = array( '', 'comment', 'pingback', 'trackback', 'review' );

// Keys of a comment's meta data.
const UNSENT = '_moderator_unsent'; // One for each event that the server has yet to take.
const HELD   = '_moderator_held'; // It would be public but for us.
const REASON = '_moderator_reason';

const FAULT = 'moderator_fault'; // An option: why the last request failed.

/** What one page load has done so far. */
final class Load {
	public static $seconds_left = VISITOR_SECONDS;
	public static $holding      = false; // The comment that is being saved.
	public static $own_status   = array(); // By comment id: a status that we are setting ourselves.
	public static $edited       = array(); // By comment id.
	public static $to_send      = array(); // By comment id.
}

function site() {
	return defined( 'MODERATOR_SITE' ) ? MODERATOR_SITE : 'wordpress';
}

// Talking to the server.

/** The server's answer, or null. */
function ask( $path, $message ) {
	if ( Load::$seconds_left <= 0 ) {
		return null;
	}
	if ( ! defined( 'MODERATOR_URL' ) || ! defined( 'MODERATOR_KEY' ) ) {
		update_option( FAULT, 'wp-config.php must define MODERATOR_URL and MODERATOR_KEY' );
		return null;
	}
	// Without cURL, WordPress would wait ten seconds for a connection.
	$limit_connecting = function ( &$url, &$headers, &$data, &$type, &$options ) {
		$options['connect_timeout'] = TIMEOUT_SECONDS;
	};
	add_action( 'requests-requests.before_request', $limit_connecting, 10, 5 );
	$started  = microtime( true );
	$response = wp_remote_post(
		rtrim( MODERATOR_URL, '/' ) . "/wordpress/$path",
		array(
			'timeout'     => TIMEOUT_SECONDS,
			'redirection' => 0,
			'headers'     => array( 'Authorization' => 'Bearer ' . MODERATOR_KEY, 'Content-Type' => 'application/json' ),
			'body'        => wp_json_encode( array( 'site' => site() ) + $message ),
		)
	);
	Load::$seconds_left -= microtime( true ) - $started;
	remove_action( 'requests-requests.before_request', $limit_connecting );

	$status = wp_remote_retrieve_response_code( $response );
	$answer = json_decode( wp_remote_retrieve_body( $response ), true );
	if ( 200 === $status && isset( $answer['change'] ) ) {
		update_option( FAULT, '' );
		return $answer;
	}
	update_option( FAULT, is_wp_error( $response ) ? $response->get_error_message() : "$status " . ( $answer['error'] ?? '' ) );
	if ( ! in_array( $status, array( 400, 413 ), true ) ) { // Those two are about this comment alone.
		Load::$seconds_left = 0;
	}
	return null;
}

/** All that leaves WordPress of a comment: no e-mail or IP address. */
function described( array $comment ) {
	return array(
		'content' => (string) ( $comment['comment_content'] ?? '' ),
		'name'    => (string) ( $comment['comment_author'] ?? '' ),
		'user'    => (int) ( $comment['user_id'] ?? 0 ),
		'article' => (int) ( $comment['comment_post_ID'] ?? 0 ),
	);
}

function is_public( array $comment ) {
	$article = get_post( $comment['comment_post_ID'] ?? 0 );
	return in_array( $comment['comment_type'] ?? '', PUBLIC_TYPES, true )
		&& $article && is_post_publicly_viewable( $article ) && '' === $article->post_password;
}

/** Whether a comment that is about to be saved as approved is to be held instead. */
function is_to_be_held( array $comment, $approved ) {
	$answer = '1' === (string) $approved && is_public( $comment ) ? ask( 'check', array( 'comment' => described( $comment ) ) ) : null;
	return $answer && 'hold' === $answer['change'];
}

/** Saves an event, which is sent as the page load ends, or else by a retry. */
function note( $id, $kind, $by = null ) {
	$comment = get_comment( $id, ARRAY_A );
	if ( ! $comment || ! is_public( $comment ) ) {
		return;
	}
	$more  = array( 'time' => (int) get_gmt_from_date( $comment['comment_date'], 'U' ), 'link' => get_comment_link( $id ) );
	$event = array( 'id' => wp_generate_uuid4(), 'kind' => $kind, 'by' => $by, 'comment' => described( $comment ) + $more );
	add_comment_meta( $id, UNSENT, wp_slash( wp_json_encode( $event ) ) );
	Load::$to_send[ $id ] = true;
}

function send_events( $id ) {
	global $wpdb;
	$query = "SELECT meta_id, meta_value FROM $wpdb->commentmeta WHERE comment_id = %d AND meta_key = %s ORDER BY meta_id";
	$rows  = Load::$seconds_left > 0 ? $wpdb->get_results( $wpdb->prepare( $query, $id, UNSENT ), ARRAY_A ) : array();
	if ( ! $rows ) {
		return;
	}
	$events = array_map( 'json_decode', array_column( $rows, 'meta_value' ) );
	$answer = ask( 'events', array( 'id' => (int) $id, 'events' => $events ) );
	if ( ! $answer ) {
		return;
	}
	// If something has happened to the comment meanwhile, the answer is out of date, and the next one will do.
	if ( count( $wpdb->get_results( $wpdb->prepare( $query, $id, UNSENT ) ) ) === count( $rows ) ) {
		clean_comment_cache( $id );
		apply_change( $id, $answer['change'], $answer['reason'] );
	}
	foreach ( $rows as $row ) {
		delete_metadata_by_mid( 'comment', $row['meta_id'] );
	}
}

/** Does as the server says. To `release` is to undo our own `hold`, and to `approve` is to publish in any case. */
function apply_change( $id, $change, $reason ) {
	$status = wp_get_comment_status( $id );
	if ( $reason ) {
		update_comment_meta( $id, REASON, wp_slash( $reason ) );
	} else {
		delete_comment_meta( $id, REASON );
	}
	$is_held = 'unapproved' === $status && get_comment_meta( $id, HELD, true );
	if ( 'hold' === $change && 'approved' === $status ) {
		update_comment_meta( $id, HELD, 1 );
		Load::$own_status[ $id ] = 'unapproved';
		return wp_set_comment_status( $id, 'hold' );
	}
	if ( ( 'release' === $change && $is_held ) || ( 'approve' === $change && in_array( $status, array( 'unapproved', 'spam', 'trash' ), true ) ) ) {
		Load::$own_status[ $id ] = 'approved';
		if ( ! wp_set_comment_status( $id, 'approve' ) ) {
			return false;
		}
		delete_comment_meta( $id, HELD );
	}
	return true;
}

// New and edited comments. The check comes before a comment has an id, so the server records it afterwards.

add_filter(
	'pre_comment_approved',
	function ( $approved, $comment ) {
		Load::$holding = ! is_wp_error( $approved ) && is_to_be_held( wp_unslash( $comment ), $approved );
		return Load::$holding ? 0 : $approved;
	},
	PHP_INT_MAX, // After other plugins, so that what they call spam is left to them.
	2
);

add_action(
	'wp_insert_comment',
	function ( $id, $comment ) {
		if ( Load::$holding && '0' === $comment->comment_approved ) {
			update_comment_meta( $id, HELD, 1 );
		}
		Load::$holding = false;
		if ( in_array( $comment->comment_approved, array( '0', '1' ), true ) && ! defined( 'WP_IMPORTING' ) ) {
			note( $id, 'written' );
		}
	},
	10,
	2
);

add_filter(
	'wp_update_comment_data',
	function ( $new, $old ) {
		if ( is_wp_error( $new ) || described( $new ) === described( wp_unslash( $old ) ) ) {
			return $new;
		}
		$id                  = $old['comment_ID'];
		Load::$edited[ $id ] = true;
		// Whoever approves a comment while editing it has judged the new text.
		if ( '1' === $old['comment_approved'] && is_to_be_held( $new, $new['comment_approved'] ) ) {
			$new['comment_approved'] = 0;
			Load::$own_status[ $id ] = 'unapproved';
			update_comment_meta( $id, HELD, 1 );
		}
		return $new;
	},
	PHP_INT_MAX,
	2
);

add_action(
	'edit_comment',
	function ( $id ) {
		if ( isset( Load::$edited[ $id ] ) && in_array( wp_get_comment_status( $id ), array( 'approved', 'unapproved' ), true ) ) {
			note( $id, 'edited' );
		}
		unset( Load::$edited[ $id ] );
	}
);

// People's decisions.

add_action(
	'transition_comment_status',
	function ( $new, $old, $comment ) {
		$id      = $comment->comment_ID;
		$is_ours = ( Load::$own_status[ $id ] ?? null ) === $new;
		unset( Load::$own_status[ $id ] );
		if ( $is_ours || ! in_array( $new, array( 'approved', 'unapproved', 'spam', 'trash' ), true ) ) {
			return;
		}
		$was_held = delete_comment_meta( $id, HELD );
		if ( current_user_can( 'edit_comment', $id ) ) {
			note( $id, $new, wp_get_current_user()->user_login );
		} elseif ( 'approved' === $new ) { // By another plugin, or a command.
			note( $id, $was_held ? 'released' : 'published' );
		}
	},
	10,
	3
);

// Sending, and trying again.

add_action(
	'shutdown',
	function () {
		array_map( __NAMESPACE__ . '\send_events', array_keys( Load::$to_send ) );
	}
);

add_filter(
	'cron_schedules',
	function ( $schedules ) {
		return $schedules + array( 'moderator_minute' => array( 'interval' => 60, 'display' => 'Every minute' ) );
	}
);

add_action(
	'init',
	function () {
		if ( ! wp_next_scheduled( 'moderator_retry' ) ) {
			wp_schedule_event( time(), 'moderator_minute', 'moderator_retry' );
		}
	}
);

register_deactivation_hook(
	__FILE__,
	function () {
		wp_clear_scheduled_hook( 'moderator_retry' );
	}
);

function unsent_comments() {
	global $wpdb;
	$query = "SELECT DISTINCT comment_id FROM $wpdb->commentmeta WHERE meta_key = %s ORDER BY comment_id LIMIT %d";
	return $wpdb->get_col( $wpdb->prepare( $query, UNSENT, CRON_COMMENTS ) );
}

add_action(
	'moderator_retry',
	function () {
		Load::$seconds_left = CRON_SECONDS;
		array_map( __NAMESPACE__ . '\send_events', unsent_comments() );
	}
);

// The server's own requests, after a decision on its review page.

function take_action( $request ) {
	if ( site() !== $request['site'] ) {
		return new \WP_Error( 'moderator_other_site', 'MODERATOR_SITE names another site', array( 'status' => 409 ) );
	}
	if ( ! get_comment( $request['id'] ) ) {
		return new \WP_Error( 'moderator_no_comment', 'No such comment', array( 'status' => 404 ) );
	}
	if ( ! apply_change( $request['id'], $request['change'], $request['reason'] ) ) {
		return new \WP_Error( 'moderator_not_saved', 'The status could not be saved', array( 'status' => 500 ) );
	}
	return array( 'site' => site() );
}

add_action(
	'rest_api_init',
	function () {
		$may_moderate = function () {
			return current_user_can( 'moderate_comments' );
		};
		$describe     = function () {
			return array( 'site' => site() );
		};
		$arguments    = array(
			'site'   => array( 'type' => 'string', 'required' => true ),
			'id'     => array( 'type' => 'integer', 'required' => true, 'minimum' => 1 ),
			'change' => array( 'type' => 'string', 'required' => true, 'enum' => array( 'hold', 'release', 'approve' ) ),
			'reason' => array( 'type' => 'string', 'default' => '' ),
		);
		register_rest_route(
			'moderator/v1',
			'/actions',
			array(
				array( 'methods' => 'GET', 'permission_callback' => $may_moderate, 'callback' => $describe ),
				array( 'methods' => 'POST', 'permission_callback' => $may_moderate, 'callback' => __NAMESPACE__ . '\take_action', 'args' => $arguments ),
			)
		);
	}
);

// The admin's list of comments.

function in_language( $english, $japanese ) {
	return 0 === strpos( determine_locale(), 'ja' ) ? $japanese : $english;
}

add_filter(
	'manage_edit-comments_columns',
	function ( $columns ) {
		return $columns + array( 'moderator' => 'moderator' );
	}
);

add_action(
	'manage_comments_custom_column',
	function ( $column, $id ) {
		if ( 'moderator' !== $column ) {
			return;
		}
		if ( get_comment_meta( $id, HELD, true ) ) {
			echo '<strong>' . esc_html( in_language( 'Held', '保留しました' ) ) . '</strong><br>';
		}
		$is_unsent = get_comment_meta( $id, UNSENT, true );
		echo esc_html( $is_unsent ? in_language( 'Waiting for the server', 'サーバーへの送信待ち' ) : get_comment_meta( $id, REASON, true ) );
	},
	10,
	2
);

add_action(
	'admin_notices',
	function () {
		if ( get_option( FAULT ) && current_user_can( 'moderate_comments' ) ) {
			$message = in_language(
				'moderator cannot check comments now. They are published as usual, and checked later: ',
				'moderator は現在コメントを判定できません。通常どおり公開し、あとで判定します: '
			);
			echo '<div class="notice notice-warning"><p>' . esc_html( $message . get_option( FAULT ) ) . '</p></div>';
		}
	}
);
